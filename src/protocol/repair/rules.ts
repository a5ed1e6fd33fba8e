// Rules that give a value its standard form. They work on bytes, and return the same bytes where they change nothing.
import { EMPTY_OBJECT, type Json, joinItems, joinMembers } from "../json.ts";
import { isEmptyValue, itemsOf, JsonError, MAX_MEMBERS, membersOf } from "../scanner.ts";

/** Returns the value to hand on, or undefined to leave it out. */
export type Rule = (json: Json) => Json | undefined;
export type Rules = Readonly<Record<string, Rule>>;

const EMPTY_LIST = "[]" as Json;

export const ruleFor = (rules: Rules, key: string): Rule | undefined =>
  Object.hasOwn(rules, key) ? rules[key] : undefined;

export const optional: Rule = (json) => (json === "null" ? undefined : json);

export const optionals = (...keys: string[]): Rules => Object.fromEntries(keys.map((key) => [key, optional]));

export const requiredString: Rule = (json) => (json === "null" ? ('""' as Json) : json);

/** An optional object whose members are data, and so stay as they are. */
export const data: Rule = (json) => (json !== "null" && isEmptyValue(json) ? EMPTY_OBJECT : optional(json));

/** An optional object. `others` is for the members that have no rule of their own. */
export function object(rules: Rules, others?: Rule): Rule {
  return (json) => {
    if (json[0] !== "{") return data(json);
    const members = membersOf(json);
    let changed = false;
    for (const [key, value] of members) {
      const rule = ruleFor(rules, key) ?? others;
      const repaired = rule ? rule(value) : value;
      changed ||= repaired !== value;
      if (repaired === undefined) members.delete(key);
      else members.set(key, repaired);
    }
    return changed ? joinMembers(members) : json;
  };
}

/** For an object that must be there. */
export const required =
  (rule: Rule): Rule =>
  (json) =>
    rule(json) ?? EMPTY_OBJECT;

/** A list that must be there. One that is too long to take apart stays as it is. */
export function list(rule: Rule = optional): Rule {
  return (json) => {
    if (json === "null") return EMPTY_LIST;
    try {
      const items = itemsOf(json, MAX_MEMBERS) ?? [];
      const repaired = items.flatMap((item) => rule(item) ?? []);
      return items.every((item, index) => item === repaired[index]) ? json : joinItems(repaired);
    } catch (error) {
      if (error instanceof JsonError) return json;
      throw error;
    }
  };
}
