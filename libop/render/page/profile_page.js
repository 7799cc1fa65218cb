// kp_export's page. The address gives the selection, that gives the sums, and each pane draws those.

import {followAddress, go, setting, settingOf} from "./address.js";
import {clockText, stretches} from "./axis.js";
import {commandFor, hasCommands} from "./command.js";
import {NEUTRAL_COLOUR, meaningOf} from "./dataset.js";
import {drawDetail} from "./detail.js";
import {button, byId, el, fill, hint, tabs} from "./dom.js";
import {chooseMeasure, drawFilters, measureTabs, modelsInOrder} from "./filters.js";
import {directionTabs, drawFlame, isInverted} from "./flame.js";
import {flameTree} from "./flame_tree.js";
import {capitalised, countText, durationText, weightText} from "./format.js";
import {amountText, drawFunctions, pickedFunction, searchResult} from "./functions.js";
import {drawLines, linesHaveCallees} from "./lines.js";
import {arrangePanes} from "./panes.js";
import {currentModel, isNarrowed, profile, scopeOf} from "./selection.js";
import {drawShell, focusView, functionMatcher, startShell} from "./shell.js";
import {drawSlowCall, drawSlowCalls, pickedCall, selectedSlowCalls, slowCallsOf} from "./slow_calls.js";
import {drawStallSource, drawStalls, selectedStalls, stallsOf} from "./stalls.js";
import {drawSummary} from "./summary.js";
import {sumsOf} from "./sums.js";
import {drawTimeline, stepThroughMarks} from "./timeline.js";

/** @type {[string, string][]} */
const VIEWS = [["", "Summary"], ["flame", "Flame graph"], ["functions", "Functions"], ["lines", "Lines"],
    ["calls", "Slow calls"], ["stalls", "Stalls"]];

/** @param {string} view */
function chooseView(view) {
    go({view, sort: "", rows: "", part: ""});
}

/**
 * Why there is nothing to show, or null.
 * @param {Sums} sums
 */
function explainEmptiness({scope, stacks, costs, total}) {
    const {missing} = scope.model.data;
    if (total.weight > 0 || (!costs.length && stacks.some(({path}) => path.kind.isBeside))) return null;
    if (missing) return hint(capitalised(missing));
    const widen = () => go({context: "", task: "", device: "", binary: "", from: "", to: ""});
    return hint("There is none of this in the selection. ",
        isNarrowed(scope) && button("widen", widen, {}, "Select everything"));
}

/**
 * @param {Sums} sums
 * @param {FunctionSum | null} picked
 */
function drawProfileFlame(sums, picked) {
    const stacks = sums.costs.map(({path, weight, count}) => ({frame: path.frame, a: weight, b: count}));
    const matches = functionMatcher();
    return drawFlame({
        root: flameTree(stacks, isInverted()),
        pixels: byId("timeline").clientWidth,
        size: ({a}) => a,
        colour: ({func}) => func ? func.binary.colour : NEUTRAL_COLOUR,
        describe: ({func, a, b}) =>
            `${func ? `${func.name} in ${func.binary.name}` : "All"}: ${amountText(sums, {weight: a, count: b})}` +
            `${func && meaningOf(func) ? `. ${meaningOf(func)}` : ""}`,
        matches,
        hasMatch: !!matches && sums.functions.some(({func, total}) => total.weight > 0 && matches(func)),
        picked: picked ? picked.func.key : "",
    });
}

/**
 * @param {string} view
 * @param {Sums} sums
 * @param {FunctionSum | null} picked
 */
function drawView(view, sums, picked) {
    const emptiness = explainEmptiness(sums);
    /** @param {HTMLElement} content */
    const scrolled = (content) =>
        [el("div", {"class": "scroll", "data-scroll": `view ${view} ${setting("search")}`}, content)];
    if (view === "calls") return scrolled(drawSlowCalls(selectedSlowCalls(sums.scope)));
    if (view === "stalls") return scrolled(drawStalls(selectedStalls(sums.scope)));
    if (!view) return scrolled(drawSummary(sums, emptiness));
    if (emptiness) return [emptiness];
    if (view === "flame") return drawProfileFlame(sums, picked);
    return scrolled(view === "lines" ? drawLines(sums) : drawFunctions(sums, picked));
}

/**
 * Those that make kp_report print a view's figures.
 * @param {string} view
 * @param {Scope} scope
 */
function optionsOf(view, scope) {
    if (!hasCommands(scope)) return "";
    if (view === "flame") return isInverted() ? " --tree=callers" : " --tree";
    if (view === "lines" && linesHaveCallees(scope)) return " --inclusive --by=line";
    if (view === "lines") return scope.model.data.measure.hasPlaces ? "" : " --by=line";
    return " --inclusive";
}

/**
 * @param {string} view
 * @param {Sums} sums
 */
function drawFooter(view, {scope, total, unit}) {
    const {counted, missing} = scope.model.data;
    const byLine = !hasCommands(scope) && view !== "lines";
    const time = profile.steps.slice(scope.from, scope.to).reduce((sum, [start, end]) => sum + end - start, 0);
    return missing ? [] : [
        el("span", {"id": "total", "data-count": total.count, "data-weight": total.weight},
            `${weightText(total.weight, unit)}${counted ? ` in ${countText(total.count, counted)}` : ""}, ` +
            `during ${durationText(time)}`),
        byLine && el("span", {}, "A terminal has this by line:"),
        total.weight > 0 && commandElement(commandFor(`kp_report${optionsOf(view, scope)}`, scope)),
    ];
}

/** @param {string} command */
function commandElement(command) {
    return el("code", {id: "command", title: "The same in a terminal"}, command);
}

/** @param {SlowCall[]} calls */
function drawCallsFooter(calls) {
    if (!calls.length) return [];
    return [el("span", {}, countText(calls.length, "slow calls")), commandElement(pickedCall(calls).command)];
}

function drawProfilePage() {
    const sums = sumsOf(currentModel());
    const view = settingOf("view", VIEWS.map(([name]) => name));
    const picked = pickedFunction(sums);
    const calls = selectedSlowCalls(sums.scope);
    const stalls = selectedStalls(sums.scope);
    /** @type {Record<string, number>} The views that are lists of their own, and their lengths. */
    const listed = {calls: calls.length, stalls: stalls.length};
    const pixels = byId("timeline").clientWidth;
    drawShell(sums.scope.model.data.notes);
    fill(byId("filters"), measureTabs(sums.scope), el("div", {class: "choices"}, ...drawFilters(sums.scope)));
    fill(byId("timeline"), ...drawTimeline(sums, [...slowCallsOf(sums.scope), ...stallsOf(sums.scope)], pixels));
    arrangePanes(["flame", "lines", "stalls"].includes(view));
    fill(byId("view"),
        el("div", {class: "toolbar"},
            tabs("view", VIEWS.map(([name, title]) =>
                [name, title, listed[name] > 0 && el("small", {}, `${listed[name]}`)]),
            view, chooseView),
            !(view in listed) && el("span", {id: "found", role: "status"}, searchResult(sums)),
            view === "flame" && directionTabs()),
        ...drawView(view, sums, picked));
    if (view === "stalls") {
        fill(byId("detail"), ...drawStallSource(stalls));
        fill(byId("footer"), el("span", {}, countText(stalls.length, "stalls")),
            stalls.length > 0 && commandElement(profile.stallCommand));
        return;
    }
    fill(byId("detail"), ...(view === "calls" ? drawSlowCall(calls) : drawDetail(sums, picked)));
    fill(byId("footer"), ...(view === "calls" ? drawCallsFooter(calls) : drawFooter(view, sums)));
}

function nextMeasure() {
    const models = modelsInOrder();
    chooseMeasure(models[(models.indexOf(currentModel()) + 1) % models.length].data.measure.name);
}

/** What was exported, as its command line had it. */
function exportedWords() {
    const words = Object.entries(profile.tags).flatMap(([tag, values]) =>
        values.length ? [`${tag === "image" ? "" : `${tag}:`}${values.join(",")}`] : []);
    return [...words, ...profile.flags].join(" ");
}

startShell(exportedWords() || "Whole system",
    stretches.length ?
        `on ${profile.host}, Linux ${profile.kernel}, from ${clockText(stretches[0].start).slice(0, -4)}` : "",
    [
        {keys: "1 2 3 4 5 6", does: VIEWS.map(([, title]) => title).join(", "),
            action: (key) => {
                chooseView(VIEWS[Number(key) - 1][0]);
                focusView();
            }},
        {keys: "m", does: "The next measure", action: nextMeasure},
        {keys: "s a c", does: "The picked function's source, assembly or callers",
            action: (key) => go({pane: ["source", "assembly", "callers"].filter((name) => name[0] === key)[0]})},
        {keys: "[ ]", does: "The previous or next stretch between marks",
            action: (key) => stepThroughMarks(scopeOf(currentModel()), key === "]")},
        {keys: "b", does: "Turn the flame graph bottom up, or back",
            action: () => go({view: "flame", direction: isInverted() ? "" : "callers", zoom: ""})},
    ],
    "functions");
followAddress(drawProfilePage);
