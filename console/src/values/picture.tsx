import { useLayoutEffect, useState } from "preact/hooks";

const RASTER = /\.(png|jpe?g|gif|webp|avif|bmp|ico)$/i;
const SVG = /\.svg$/i;

export const isPicture = (name: string) => RASTER.test(name) || SVG.test(name);

/**
 * An img element runs no scripts, but its address can be opened in a tab. A blob's address has the
 * console's origin, so it never gets a type that can hold a script; a data address has no origin.
 */
export function Picture({ name, bytes }: { name: string; bytes: Blob }) {
  const [source, setSource] = useState<string>();
  const [isBroken, setBroken] = useState(false);
  useLayoutEffect(() => {
    setBroken(false);
    if (SVG.test(name)) {
      const reader = new FileReader();
      reader.onload = () => setSource(String(reader.result));
      reader.readAsDataURL(bytes.slice(0, bytes.size, "image/svg+xml"));
      return () => reader.abort();
    }
    // Browsers tell the raster formats apart by their content.
    const url = URL.createObjectURL(bytes.slice(0, bytes.size, "image/png"));
    setSource(url);
    return () => URL.revokeObjectURL(url);
  }, [name, bytes]);
  if (isBroken) return <p class="muted">This is not a picture that the browser can show.</p>;
  if (!source) return null;
  return <img class="picture" src={source} alt={name} onError={() => setBroken(true)} />;
}
