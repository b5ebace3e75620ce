export type JevfoldState = {
  /** The conversation whose archive this one continues. */
  archive: string;
  /** Checksums of what automatic recall has quoted. */
  offered: string[];
};

declare module "claude-code" {
  interface PluginState {
    jevfold: { archive: JevfoldState["archive"]; offered: JevfoldState["offered"] };
  }
}
