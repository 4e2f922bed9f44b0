/** What a style element must carry to pass the Content-Security-Policy. */
export const styleNonce = document.querySelector<HTMLElement>("link[nonce]")?.nonce ?? "";
