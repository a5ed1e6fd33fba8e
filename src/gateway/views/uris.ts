import { setCapped } from "../../base/capped.ts";
import type { Body } from "../../protocol/body.ts";
import { decodeString, encode, type Json, joinItems, joinMembers } from "../../protocol/json.ts";
import { eachItem, itemsOf, membersOf } from "../../protocol/scanner.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { fitsTemplate, schemeOf, uriPrefix, uriPrefixOf } from "./aliases.ts";
import type { Source, Table } from "./table.ts";
import type { ClientRef } from "./view.ts";

const MAX_LINKS = 10_000;
const MAX_LINK_SIZE = 2_048;
/** The characters of a URI that are searched, summed over all templates. Of a longer one, both ends are used. */
const MAX_SEARCHED = 2 ** 24;

export interface UriRoute {
  readonly server: Server;
  /** The URI as the server knows it. */
  readonly uri: string;
  readonly uriPrefix?: string;
}

/** Finds the server that a URI belongs to, among many. */
export class UriRouter {
  /** Links that results have handed to clients. They need not be listed, and may be ambiguous. */
  readonly #links = new Map<string, string>();

  noteLinks(result: Body, server: Server, client: ClientRef): void {
    const content = result.fields.get("content");
    if (!content?.includes("resource_link")) return;
    for (const item of eachItem(content, MAX_LINKS)) {
      const uri = decodeString(membersOf(item).get("uri"));
      if (uri && uri.length <= MAX_LINK_SIZE) setCapped(this.#links, linkKey(client, uri), server.name, MAX_LINKS);
    }
  }

  /** `uri` may be a template, as in a completion. */
  find(uri: string, table: Table, client: ClientRef): UriRoute | undefined {
    const { sources } = table;
    const prefix = uriPrefixOf(uri);
    if (prefix) {
      const own = uri.slice(prefix.length);
      const source = sources.find(({ server }) => uriPrefix(server.name, own) === prefix);
      if (source) return { server: source.server, uri: own, uriPrefix: prefix };
    }
    const linkedBy = this.#links.get(linkKey(client, uri));
    const scheme = schemeOf(uri);
    const keys = ({ catalog }: Source, kind: "resources" | "templates") => [
      ...(catalog.listing(kind)?.entries.keys() ?? []),
    ];
    // Templates are listed on demand, and a guess must not come before them.
    const mayGuess = sources.every(({ catalog }) => catalog.wanted.has("templates") || !catalog.declares("resources"));
    const only = (matches: Source[]) => (matches.length === 1 ? matches[0] : undefined);
    const source =
      sources.find(({ server }) => server.name === linkedBy) ??
      sources.find(
        ({ catalog }) =>
          catalog.listing("resources")?.entries.has(uri) || catalog.listing("templates")?.entries.has(uri),
      ) ??
      closestTemplate(
        uri,
        sources.flatMap((each) => keys(each, "templates").map((template) => ({ source: each, template }))),
      ) ??
      only(
        sources.filter(
          (each) =>
            mayGuess &&
            [...keys(each, "resources"), ...keys(each, "templates")].some((key) => schemeOf(key) === scheme),
        ),
      ) ??
      only(sources.filter(({ catalog }) => catalog.declares("resources")));
    return source && { server: source.server, uri };
  }
}

const linkKey = ({ key }: ClientRef, uri: string) => JSON.stringify([key, uri]);

/** Of the templates that fit, the one with the longest fixed beginning. */
function closestTemplate(uri: string, templates: { source: Source; template: string }[]): Source | undefined {
  const half = Math.ceil(MAX_SEARCHED / 2 / templates.length);
  const searched = uri.length > 2 * half ? uri.slice(0, half) + uri.slice(-half) : uri;
  const fitting = templates.filter(({ template }) => fitsTemplate(searched, template));
  return fitting.sort((a, b) => b.template.indexOf("{") - a.template.indexOf("{"))[0]?.source;
}

/** A `resources/read` result, with its URIs under the alias that the client read it by. */
export function withUriPrefix(result: Body, prefix: string): Body {
  const prefixed = (item: Json) => {
    const members = membersOf(item);
    const uri = decodeString(members.get("uri"));
    return uri === undefined ? item : joinMembers(members.set("uri", encode(prefix + uri)));
  };
  const contents = itemsOf(result.fields.get("contents"), Infinity);
  return contents ? result.with({ contents: joinItems(contents.map(prefixed)) }) : result;
}
