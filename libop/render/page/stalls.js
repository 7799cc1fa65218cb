// The stalls that were kept: the list, one's lanes and story, and the source of a step.

import {setting} from "./address.js";
import {clockText} from "./axis.js";
import {el, hint} from "./dom.js";
import {capitalised, durationText} from "./format.js";
import {drawLanes} from "./lanes.js";
import {profile, takesGroup} from "./selection.js";
import {searchMatcher} from "./shell.js";
import {drawTable} from "./table.js";

/**
 * Those of the selected context, task, device and binary, at any time. A snapshot is of every binary.
 * @param {Scope} scope
 */
export function stallsOf(scope) {
    return profile.stalls.filter(({context, comm, device, image}) =>
        takesGroup(scope, {context, task: comm, device: device || "unknown"}) &&
        (!scope.binary || !image || scope.binary === image));
}

/** @param {Scope} scope */
export function selectedStalls(scope) {
    const since = scope.from ? profile.steps[scope.from][0] : -Infinity;
    const until = scope.to < profile.steps.length ? profile.steps[scope.to - 1][1] : Infinity;
    const matches = searchMatcher();
    return stallsOf(scope).filter(({time, elapsed, symbol, image}) =>
        time + elapsed >= since && time + elapsed < until && (!matches || matches(symbol, image)));
}

/** @param {Stall[]} stalls */
function pickedStall(stalls) {
    return stalls.find((stall) => `${profile.stalls.indexOf(stall)}` === setting("stall")) || stalls[0];
}

/**
 * At first, the one with a line that takes most of the time, or else the last with a line. The first step is
 * the victim's own, and so is no cause.
 * @param {Stall} stall
 */
function pickedStep({steps, elapsed}) {
    if (setting("step") || setting("place")) return steps.find((_, at) => `${at}` === setting("step"));
    const placed = steps.filter(({place}) => place >= 0).reverse();
    return placed.find((step) => step !== steps[0] && step.ns > elapsed / 2) || placed[0];
}

/**
 * @param {string} name
 * @param {Step[]} steps
 * @param {Step} [picked]
 */
function drawSteps(name, steps, picked) {
    const whole = steps.reduce((sum, {ns}) => sum + ns, 0);
    /** @type {Column<Step>[]} */
    const columns = [
        {key: "offset", title: "At", value: (step) => step.offset_ns, text: (step) => durationText(step.offset_ns)},
        {key: "ns", title: "For", value: ({ns}) => ns, text: ({ns}) => ns ? durationText(ns) : "",
            share: ({ns}) => whole ? ns / whole : 0},
        {key: "what", title: "What happened", text: ({what, depth}) => "  ".repeat(depth) + what},
    ];
    return drawTable(name === "steps" ? {name, columns, rows: steps, isPicked: (step) => step === picked,
        pick: (step) => ({step: steps.indexOf(step), place: ""})} : {name, columns, rows: steps});
}

/** @param {Stall} stall */
function drawStory(stall) {
    const step = pickedStep(stall);
    const marked = step ? {start: step.offset_ns, end: step.offset_ns + step.ns} : null;
    return [
        el("h3", {}, `${durationText(stall.elapsed)}: ${stall.title}`),
        stall.lanes ? drawLanes(stall.lanes, marked) :
            hint("Only the longest stalls have their lanes in this page; the Chrome trace has all."),
        drawSteps("steps", stall.steps, step),
        ...(stall.typical.length ? [el("h3", {}, "A typical one"), drawSteps("typical-steps", stall.typical)] : []),
    ];
}

/** @param {Stall[]} stalls */
export function drawStalls(stalls) {
    const notes = profile.stallLines.map((line) => hint(capitalised(line)));
    const picked = pickedStall(stalls);
    if (!picked) return el("div", {}, hint("No stall is kept in this selection."), ...notes);
    /** @type {Column<Stall>[]} */
    const columns = [
        {key: "elapsed", title: "Elapsed", value: ({elapsed}) => elapsed, text: ({elapsed}) => durationText(elapsed),
            share: ({elapsed}) => elapsed / stalls[0].elapsed},
        {key: "usual", title: "Typical", value: ({usual}) => usual,
            text: ({usual}) => usual ? durationText(usual) : ""},
        {key: "time", title: "Began at", value: ({time}) => time, text: ({time}) => clockText(time).slice(11)},
        {key: "title", title: "Stall", text: ({title}) => title},
    ];
    return el("div", {},
        el("div", {"class": "stall-list", "data-scroll": "stalls"}, drawTable({name: "stalls", columns, rows: stalls,
            sortable: true, isPicked: (stall) => stall === picked,
            pick: (stall) => ({stall: profile.stalls.indexOf(stall), step: "", place: "", part: ""})})),
        ...drawStory(picked), ...notes);
}

/** @param {Stall[]} stalls */
export function drawStallSource(stalls) {
    const step = stalls.length ? pickedStep(pickedStall(stalls)) : undefined;
    const position = step ? step.place : Number(setting("place") || -1);
    const place = stalls.length ? profile.places.find((_, at) => at === position) : undefined;
    if (!place) return [hint("Pick a step or a handler's bar to see its source.")];
    const rows = place.source.map((text, at) =>
        el("tr", {class: place.first + at === place.number ? "code picked-line target" : "code"},
            el("td", {class: "number"}, `${place.first + at}`), el("td", {"data-column": "text"}, text)));
    return [
        el("div", {class: "toolbar"}, el("h2", {id: "picked"}, place.symbol), el("span", {}, place.image),
            el("code", {}, place.line)),
        el("div", {"class": "scroll", "data-scroll": `place ${position}`, "tabindex": 0, "data-key": "detail"},
            rows.length ? el("table", {id: "code"}, el("tbody", {}, ...rows)) :
                hint(place.line ? "Its source file was not found; give kp_export --search-dirs." :
                    "It has no source line, as its binary has no debug info.")),
    ];
}
