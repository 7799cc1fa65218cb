// The command that prints the figures of the page's selection.

import {marks} from "./axis.js";
import {eventsOf, profile} from "./selection.js";

/**
 * As kp_shell_word().
 * @param {string} word
 */
export function shellWord(word) {
    return /^[\w+=.,:/@%-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/**
 * The words for a tag: the page's choice if there is one, and otherwise the export's.
 * @param {string} tag
 * @param {string | null} chosen
 */
function tagWords(tag, chosen) {
    const values = chosen === null ? profile.tags[tag] : [chosen];
    return values.map((value) => `${tag}:${value.replace(/,/g, "\\,")}`);
}

/**
 * A pattern for that name and no other: comm:kworker would also take kworker/0:1.
 * @param {Scope} scope
 */
function taskPattern({model, task}) {
    if (task === null) return null;
    const isStem = model.groups.some((group) => group.task.startsWith(`${task}/`));
    const pattern = task.replace(/[*?[\\]/g, "\\$&").replace(/^\s|\s$/g, "[$&]");
    return isStem && task ? `\\${pattern.replace(/^\\/, "")}` : pattern || "(unknown)";
}

/**
 * Likewise: device:eth0 would also take eth0-rx-1.
 * @param {Scope} scope
 */
function devicePattern({model, device}) {
    const isStem = model.groups.some((group) => group.device !== device && group.device.includes(device));
    const pattern = device.replace(/[*?[\\]/g, "\\$&");
    return device ? pattern.replace(/^\w/, isStem ? "[$&]" : "$&") : null;
}

/**
 * Only the table of places has what is not freed, so no tree or listing can show it.
 * @param {Scope} scope
 */
export function hasCommands({model, balance}) {
    return !model.data.measure.hasBalances || balance === "made";
}

/**
 * @param {"since" | "until"} tag
 * @param {number} edge
 */
function timeWords(tag, edge) {
    if (edge === (tag === "since" ? 0 : profile.steps.length)) {
        return profile.tags[tag].slice(-1).map((value) => `--${tag}=${value}`);
    }
    const [before, after] = [profile.steps[edge - 1][1], profile.steps[edge][0]];
    const mark = marks.find(({time, text}) =>
        time >= before && time <= after && marks.filter((other) => other.text === text).length === 1);
    const time = tag === "since" ? after : before;
    const seconds = `${profile.origin + Math.floor(time / 1e9)}.${`${time % 1e9}`.padStart(9, "0")}`;
    return [`--${tag}=${mark ? mark.text : `@${seconds.replace(/\.?0+$/, "")}`}`];
}

/**
 * @param {string} start the command, with the options for its view
 * @param {Scope} scope
 */
export function commandFor(start, scope) {
    const {model, context} = scope;
    const {measure, events} = model.data;
    const hasIdle = model.groups.some((group) => group.context === "idle");
    const words = [
        ...measure.options,
        ...tagWords("event", eventsOf(model).length > 1 ? events[scope.event].label.split(":0x")[0] : null),
        ...tagWords("context", context && context !== "all" ? context : null),
        ...(!context && hasIdle ? ["--no-idle"] : []),
        ...tagWords("comm", taskPattern(scope)),
        ...tagWords("device", devicePattern(scope)),
        ...timeWords("since", scope.from),
        ...timeWords("until", scope.to),
        ...tagWords(profile.tags["lib-image"].length ? "lib-image" : "image", scope.binary || null)
            .map((word) => word.replace(/^image:(?!-|.*:)/, "")),
    ];
    return [start, ...words.map(shellWord)].join(" ") + profile.words;
}
