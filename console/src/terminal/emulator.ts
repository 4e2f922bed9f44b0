// xterm.js, in a bundle of its own that is fetched when the first terminal is opened.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { styleNonce } from "../ui/nonce";

// xterm.js knows nothing of a Content-Security-Policy. It colours text by style attributes, which
// the policy allows only by way of the CSS object model.
HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Gives the nonce to the style elements that `make` creates. */
function withNonce(make: () => void) {
  const { createElement } = document;
  document.createElement = (tag: string) => {
    const element = createElement.call(document, tag);
    if (tag === "style") element.nonce = styleNonce;
    return element;
  };
  try {
    make();
  } finally {
    document.createElement = createElement;
  }
}

/** As large as `host`, also when that changes. */
export function openEmulator(host: HTMLElement): Terminal {
  const { fontFamily, color, backgroundColor } = getComputedStyle(host);
  const terminal = new Terminal({
    fontFamily,
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    theme: { foreground: color, background: backgroundColor },
    // A guest's output chooses these addresses, so none is opened from here.
    linkHandler: { activate() {} },
  });
  const fitting = new FitAddon();
  const observer = new ResizeObserver(() => host.clientHeight > 0 && fitting.fit());
  terminal.loadAddon(fitting);
  terminal.loadAddon({ activate() {}, dispose: () => observer.disconnect() });
  withNonce(() => terminal.open(host));
  fitting.fit();
  observer.observe(host);
  // The shell takes Tab, so this is the keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
  return terminal;
}
