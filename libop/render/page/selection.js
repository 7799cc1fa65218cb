// The profile, and the one selection of it that every pane follows.

import {setting, settingOf} from "./address.js";
import {decode} from "./dataset.js";
import {readData} from "./shell.js";

/** @type {ProfileData} */
export const profile = readData();
export const models = profile.datasets.map(decode);

/** The settings that mean nothing in another measure. */
export const PER_MEASURE = {zoom: "", sort: "", event: "", line: "", rows: ""};

/** A driver that only waited opens on its waits. */
const openingModel = models.find(({paths}) => paths.length) || models[0];

export function currentModel() {
    return models.find(({data}) => data.measure.name === setting("measure")) || openingModel;
}

/**
 * The positions of the events that have any cost.
 * @param {Model} model
 */
export function eventsOf(model) {
    return [...new Set(model.groups.map(({event}) => event))].sort((a, b) => a - b);
}

/**
 * Idle is left out at first, unless that leaves nothing.
 * @param {Model} model
 */
export function usualContext(model) {
    return model.groups.length && model.groups.every(({context}) => context === "idle") ? "all" : "";
}

function selectedRange() {
    const count = profile.steps.length;
    const from = Math.trunc(Number(setting("from")));
    const to = Math.trunc(Number(setting("to") || count));
    return from >= 0 && from < to && to <= count ? {from, to} : {from: 0, to: count};
}

/**
 * @param {number} from
 * @param {number} to
 * @returns {Record<string, string | number>} the settings that select these steps
 */
export function rangeSettings(from, to) {
    return {from: from || "", to: to < profile.steps.length ? to : ""};
}

/** @param {{from: number, to: number}} range */
export function isWholeTime({from, to}) {
    return from === 0 && to === profile.steps.length;
}

/**
 * The address has a task behind a "=", as its name may be empty.
 * @param {Model} model
 * @returns {Scope}
 */
export function scopeOf(model) {
    const events = eventsOf(model);
    const named = events.find((event) => model.data.events[event].label === setting("event"));
    return {
        model,
        event: named === undefined ? events[0] || 0 : named,
        balance: settingOf("memory", ["made", "live", "leaked"]),
        context: setting("context") || usualContext(model),
        task: setting("task") ? setting("task").slice(1) : null,
        device: setting("device"),
        binary: setting("binary"),
        ...selectedRange(),
    };
}

/**
 * @param {Scope} scope
 * @param {{context: string, task: string, device: string}} group
 */
export function takesGroup(scope, {context, task, device}) {
    const takesContext = scope.context ? ["all", context].includes(scope.context) : context !== "idle";
    return takesContext && (scope.task === null || scope.task === task) && ["", device].includes(scope.device);
}

/**
 * Whether the user has chosen less than was exported.
 * @param {Scope} scope
 */
export function isNarrowed(scope) {
    return !isWholeTime(scope) || !["", "all"].includes(scope.context) || scope.task !== null ||
        !!scope.device || !!scope.binary;
}
