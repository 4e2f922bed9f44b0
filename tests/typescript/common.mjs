export const ODD_NAMES = ["a b", "#1", "100%", "%2e%2e", "why?", "a+b&c=d", "表😀", "a\\b", "a\nb"];

export async function all(items, pick = (item) => item) {
  const picked = [];
  for await (const item of items) picked.push(pick(item));
  return picked;
}

export function text(bytes) {
  return new TextDecoder().decode(bytes);
}
