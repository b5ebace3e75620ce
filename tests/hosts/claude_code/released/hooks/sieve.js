// Only a sieve, which spares ordinary commands a round trip. The guard decides.
const WORDS = String.raw`[^\n|;&'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?<=>)&|&(?=>)`;
const TRUNCATES = String.raw`(?<!>| 2)>(?![>&]| *\/dev\/)`;
const SPELLS_OUT = /\b(?:cat|echo|printf)\b/;
const WRITES = new RegExp(
  [
    String.raw`\bcat\b(?:${WORDS})*${TRUNCATES}`,
    String.raw`(?:\b(?:echo|printf)\b|<<)(?:${WORDS}|\|(?!\|)\n?)*${TRUNCATES}`,
    String.raw`${TRUNCATES}[^\n>]*<<`,
    String.raw`\btee +(?!-a)`,
    String.raw`\*\*\* Add File`,
  ].join("|"),
  "s",
);
// A redirection of a group, after a substitution or a pipe's here-document, or before any command.
const WRITES_APART = new RegExp(
  String.raw`(?:(?:[)}\x60]|\b(?:done|fi|esac)\b|^[ \t]*(?:sed|tr|sort|head|tail|base64|envsubst)\b)[^\n;|)}\x60]*` +
    String.raw`|(?:^|[;&({]|\b(?:then|do|else)\b)[ \t]*(?:(?::|true)[ \t]*)?)${TRUNCATES}`,
  "m",
);

export const mayOverwrite = (script) => WRITES.test(script) || (SPELLS_OUT.test(script) && WRITES_APART.test(script));
