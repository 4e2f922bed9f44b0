// xterm.js, in a bundle of its own that is fetched when the first terminal is opened.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { styleNonce } from "../ui/nonce";

/**
 * xterm.js knows nothing of a Content-Security-Policy. Through this document its style elements
 * get the nonce, and its style attributes are set by way of the CSS object model, which is allowed.
 */
function documentWithinPolicy(): Document {
  function createElement(tag: string) {
    const element = document.createElement(tag);
    if (tag === "style") element.nonce = styleNonce;
    if (tag === "span") element.setAttribute = setAttribute;
    return element;
  }
  function setAttribute(this: HTMLElement, name: string, value: string) {
    if (name === "style") this.style.cssText = value;
    else Element.prototype.setAttribute.call(this, name, value);
  }
  return new Proxy(document, {
    get(target, name) {
      if (name === "createElement") return createElement;
      const member = Reflect.get(target, name);
      return typeof member === "function" ? member.bind(target) : member;
    },
  });
}

/** As large as `host`, also when that changes. */
export function openEmulator(host: HTMLElement): Terminal {
  const { fontFamily, color, backgroundColor } = getComputedStyle(host);
  const terminal = new Terminal({
    documentOverride: documentWithinPolicy(),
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
  terminal.open(host);
  fitting.fit();
  observer.observe(host);
  // The shell takes Tab, so this is the keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
  return terminal;
}
