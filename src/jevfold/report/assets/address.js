// The address names what is shown: `#41` a unit, `#41/output` its place in the whole output.
// On a phone a unit is a sheet over the page, with an entry of its own in the browser's history.

const ADDRESS_DELAY_MS = 150; // browsers refuse as many changes as a held key would make
const isPhone = matchMedia("(width < 46rem)");

class Address {
  #timer = 0;
  #isSheetOpen = false;

  /** `go(number, isOutput)` is called when the user changes the address to name a unit. */
  constructor(go) {
    this.go = go;
    addEventListener("hashchange", () => this.follow());
    isPhone.addEventListener("change", () => {
      this.#showSheet(false);
      this.follow();
    });
  }

  get isSheetOpen() {
    return this.#isSheetOpen;
  }

  follow() {
    clearTimeout(this.#timer);
    const [, number, output] = /^#(\d+)(\/output)?$/.exec(location.hash) ?? [];
    if (!(number && this.go(Number(number), Boolean(output)))) this.#showSheet(false);
  }

  name(unit, isOutput) {
    clearTimeout(this.#timer);
    if (isPhone.matches && !this.#isSheetOpen) return;
    const hash = unit ? `#${unit.number}${isOutput ? "/output" : ""}` : "";
    const write = () => history.replaceState(history.state, "", barePage() + hash);
    this.#timer = setTimeout(write, ADDRESS_DELAY_MS);
  }

  /** Back then leads to the page under the sheet, even if a link opened it. */
  openSheet(unit) {
    if (!isPhone.matches) return;
    if (!history.state?.isSheet) {
      history.replaceState(null, "", barePage());
      history.pushState({ isSheet: true }, "", `#${unit.number}`);
    }
    this.#showSheet(true);
  }

  closeSheet() {
    clearTimeout(this.#timer);
    history.back();
  }

  #showSheet(isOpen) {
    if (isOpen === this.#isSheetOpen) return;
    this.#isSheetOpen = isOpen;
    const sheet = byId("detail");
    document.body.classList.toggle("covered", isOpen);
    sheet.role = isOpen ? "dialog" : null;
    for (let inner = sheet; inner !== document.body; inner = inner.parentElement) {
      for (const other of inner.parentElement.children) {
        if (other !== inner && other.id !== "keys") other.inert = isOpen;
      }
    }
    (isOpen ? sheet : byId("list")).focus({ preventScroll: true });
  }
}

const barePage = () => location.href.split("#")[0];
