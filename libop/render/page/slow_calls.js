// The slow calls that kp_calls --slow stored, and where one of them spent its time.

import {setting} from "./address.js";
import {clockText} from "./axis.js";
import {el, hint} from "./dom.js";
import {countText, durationText} from "./format.js";
import {drawLanes} from "./lanes.js";
import {profile, takesGroup} from "./selection.js";
import {searchMatcher} from "./shell.js";
import {drawTable, readReport} from "./table.js";

/**
 * Those of the selected context, task and binary, at any time.
 * @param {Scope} scope
 */
export function slowCallsOf(scope) {
    const binary = scope.binary.replace(/@.*/, "");
    return profile.slowCalls.filter(({context, comm, image}) =>
        takesGroup(scope, {context, task: comm, device: "unknown"}) && (!binary || binary === image));
}

/**
 * kp_calls needs no daemon, so a call may lie before or after all that was sampled.
 * @param {Scope} scope
 */
export function selectedSlowCalls(scope) {
    const since = scope.from ? profile.steps[scope.from][0] : -Infinity;
    const until = scope.to < profile.steps.length ? profile.steps[scope.to - 1][1] : Infinity;
    const matches = searchMatcher();
    return slowCallsOf(scope).filter(({time, symbol, image}) =>
        time >= since && time < until && (!matches || matches(symbol, image)));
}

/** @param {SlowCall[]} calls */
export function pickedCall(calls) {
    return calls.find((call) => `${profile.slowCalls.indexOf(call)}` === setting("call")) || calls[0];
}

/** @param {SlowCall} call */
function elapsedText({elapsed, returned}) {
    return `${returned ? "" : "> "}${durationText(elapsed)}`;
}

/** @param {SlowCall[]} calls */
export function drawSlowCalls(calls) {
    if (!profile.slowCalls.length && profile.slowCallsLeftOut) {
        return hint(`The selection of this export leaves out ${countText(profile.slowCallsLeftOut, "slow calls")}. ` +
            "Export the module alone to see them.");
    }
    if (!profile.slowCalls.length) {
        return hint("No slow calls are stored. To keep a function's calls that take over 1 ms, run ",
            el("code", {}, "kp_calls MODULE --slow=FUNCTION:1ms"));
    }
    const picked = pickedCall(calls);
    /** @type {Column<SlowCall>[]} */
    const columns = [
        {key: "elapsed", title: "Elapsed", value: ({elapsed}) => elapsed, text: elapsedText,
            share: ({elapsed}) => elapsed / calls[0].elapsed},
        {key: "function", title: "Function", text: ({symbol}) => symbol},
        {key: "cause", title: "Mostly", text: ({cause}) => cause},
        {key: "time", title: "Began at", value: ({time}) => time, text: ({time}) => clockText(time).slice(11)},
        {key: "task", title: "Task", text: ({comm, tid}) => `${comm}/${tid}`},
        {key: "caller", title: "Called from", text: ({caller}) => caller},
    ];
    return el("div", {}, ...profile.slowLines.map((line) => hint(line)),
        drawTable({name: "slow-calls", columns, rows: calls, sortable: true,
            pick: (call) => ({call: profile.slowCalls.indexOf(call), part: ""}),
            isPicked: (call) => call === picked}));
}

/**
 * kp_calls has a tree only for a function's slowest call, and its first line and first title say so.
 * @param {ReportTable} tree
 * @param {string[]} lines
 */
function drawCallTree(tree, lines) {
    const {columns, rows} = readReport(tree);
    columns[0].title = "this call";
    return el("div", {}, ...lines.slice(1).map((line) => hint(line)), drawTable({name: "call-tree", columns, rows}));
}

/** @param {SlowCall[]} calls */
export function drawSlowCall(calls) {
    const call = pickedCall(calls);
    if (!call) return [hint("There is no slow call in this selection.")];
    const where = `in ${call.context} context on CPU ${call.cpu}${call.returned ? "" : ", until tracing ended"}`;
    return [
        el("div", {class: "toolbar"}, el("h2", {id: "picked"}, call.symbol), el("span", {}, call.image),
            el("p", {class: "figures"}, `${elapsedText(call)}, mostly ${call.cause}; ${where}`)),
        el("div", {class: "scroll"}, !!call.lanes && drawLanes(call.lanes, null),
            call.tree ? drawCallTree(call.tree, call.lines) :
                hint("Only the slowest calls have their trees in this page; kp_calls --format=json has all.")),
    ];
}
