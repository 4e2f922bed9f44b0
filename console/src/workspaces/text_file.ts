// Between a file's bytes and an editor's text, so that saving changes only what was edited.

export interface TextFile {
  text: string;
  hasByteOrderMark: boolean;
  /** Every line ends in CRLF. In any other file, a carriage return is a character of the text. */
  isCrlf: boolean;
}

const BYTE_ORDER_MARK = "\uFEFF";

/** Undefined unless the bytes are text in UTF-8. */
export function decodeText(bytes: ArrayBuffer): TextFile | undefined {
  let whole: string;
  try {
    whole = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
  if (whole.includes("\0")) return undefined;
  const hasByteOrderMark = whole.startsWith(BYTE_ORDER_MARK);
  const text = whole.slice(hasByteOrderMark ? 1 : 0);
  const isCrlf = text.includes("\n") && !/(?<!\r)\n/.test(text);
  return { text: isCrlf ? text.replaceAll("\r\n", "\n") : text, hasByteOrderMark, isCrlf };
}

export function encodeText({ text, hasByteOrderMark, isCrlf }: TextFile): Blob {
  const mark = hasByteOrderMark ? BYTE_ORDER_MARK : "";
  return new Blob([mark, isCrlf ? text.replaceAll("\n", "\r\n") : text]);
}
