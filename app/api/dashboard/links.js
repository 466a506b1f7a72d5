// Addresses of the pages. They are in the fragment, which no server or proxy sees.

export const HOME = "#/";

export function linkTo(collection, series) {
  return `${HOME}?${new URLSearchParams(series == null ? { collection } : { collection, series })}`;
}

export function currentPlace() {
  const query = new URLSearchParams(location.hash.slice(HOME.length));
  return { collection: query.get("collection"), series: query.get("series") };
}
