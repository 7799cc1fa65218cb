// The controls that set the selection: measure, event, context, task, device, binary and time.

import {go, setting} from "./address.js";
import {marks, timeText} from "./axis.js";
import {dropDown, el, tabs} from "./dom.js";
import {weightText} from "./format.js";
import {PER_MEASURE, eventsOf, models, profile, rangeSettings, usualContext} from "./selection.js";
import {sumsOf} from "./sums.js";

const BALANCE_CHOICES = [["", "Allocated"], ["live", "Not freed"], ["leaked", "Left at rmmod"]];

/** In a fixed order, whichever the page opens on. */
export function modelsInOrder() {
    return [...models].sort((a, b) => a.data.measure.rank - b.data.measure.rank);
}

/** @param {string} measure */
export function chooseMeasure(measure) {
    go({...PER_MEASURE, measure, function: ""});
}

/**
 * Each shows what the selection has of it.
 * @param {Scope} scope
 */
export function measureTabs(scope) {
    /** @param {Model} model */
    const figure = (model) => {
        if (model.data.missing) return "no data";
        const {total, unit} = sumsOf(model);
        return total.weight > 0 ? weightText(total.weight, unit) : "none";
    };
    return tabs("measure",
        modelsInOrder().map((model) =>
            [model.data.measure.name, model.data.measure.title, el("small", {}, figure(model))]),
        scope.model.data.measure.name, chooseMeasure);
}

/**
 * The values of all measures, so that a choice stays when the measure changes.
 * @param {(model: Model) => string[]} valuesOf
 * @param {string[]} others
 */
function choicesOf(valuesOf, others) {
    return [...new Set([...models.flatMap(valuesOf), ...others])].sort();
}

/** @param {Scope} scope */
function contextChoice({model, context}) {
    const chosen = ["", "all"].includes(context) ? [] : [context];
    const contexts = choicesOf(({groups}) => groups.map((group) => group.context),
        [...chosen, ...profile.slowCalls.map((call) => call.context)]);
    const all = contexts.includes("idle") && !usualContext(model) ? [["", "All but idle"], ["all", "All"]] :
        [[chosen.length ? "" : context, "All"]];
    return dropDown("Context", [...all, ...contexts.map((name) => [name, name])], context,
        (value) => go({context: value}));
}

/** @param {Scope} scope */
function taskChoice({task}) {
    const tasks = choicesOf(({groups}) => groups.map((group) => group.task),
        [...(task === null ? [] : [task]), ...profile.slowCalls.map(({comm}) => comm)]);
    return dropDown("Task", [["", "All"], ...tasks.map((name) => [`=${name}`, name || "(unknown)"])],
        setting("task"), (value) => go({task: value}));
}

/** @param {Scope} scope */
function deviceChoice({device}) {
    const names = choicesOf(({groups}) => groups.map((group) => group.device), device ? [device] : []);
    return (names.some((name) => name !== "unknown") || !!device) && dropDown("Device",
        [["", "All"], ...names.map((name) => [name, name])], device, (value) => go({device: value}));
}

/** @param {Scope} scope */
function binaryChoice({binary}) {
    /** @param {Model} model */
    const offered = ({binaries, data}) => binaries
        .filter(({kind, selected}) => kind !== "label" && (selected || !data.narrowed)).map(({name}) => name);
    const names = choicesOf(offered, binary ? [binary] : []);
    return (names.length > 1 || !!binary) && dropDown("Through",
        [["", "Any binary"], ...names.map((name) => [name, name])], binary, (value) => go({binary: value}));
}

/** @param {Scope} scope */
function eventChoice({model, event}) {
    const labels = eventsOf(model).map((number) => model.data.events[number].label);
    if (model.data.measure.hasBalances && !model.data.missing) {
        return dropDown("Count", BALANCE_CHOICES, setting("memory"), (memory) => go({memory}));
    }
    return labels.length > 1 && dropDown("Event", labels.map((label) => [label, label]),
        model.data.events[event].label, (label) => go({event: label}));
}

/**
 * One end of the time range: where it is now, or a mark.
 * @param {Scope} scope
 * @param {"from" | "to"} end
 */
function edgeChoice(scope, end) {
    const outermost = end === "from" ? 0 : profile.steps.length;
    const options = [[`${outermost}`, end === "from" ? "Start" : "End"], ...marks
        .filter(({edge}) => edge > 0 && edge < profile.steps.length).map(({edge, text}) => [`${edge}`, text])];
    if (!options.some(([edge]) => edge === `${scope[end]}`)) {
        const time = end === "from" ? profile.steps[scope.from][0] : profile.steps[scope.to - 1][1];
        options.push([`${scope[end]}`, timeText(time)]);
    }
    return dropDown(end === "from" ? "From" : "To", options, `${scope[end]}`, (value) => {
        const edge = Number(value);
        go(end === "from" ? rangeSettings(edge, edge < scope.to ? scope.to : profile.steps.length) :
            rangeSettings(scope.from < edge ? scope.from : 0, edge));
    });
}

/** @param {Scope} scope */
export function drawFilters(scope) {
    return [eventChoice(scope), contextChoice(scope), taskChoice(scope), deviceChoice(scope), binaryChoice(scope),
        ...(profile.steps.length ? [edgeChoice(scope, "from"), edgeChoice(scope, "to")] : [])];
}
