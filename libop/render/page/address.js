// All that the user has chosen lies in the address, behind the "#". So Back, reloading and sending
// the address to someone give the same view. An address may hold anything, and is checked where used.

import {redraw} from "./dom.js";

let drawPage = () => {};
let settings = new URLSearchParams();
/** The settings that the last step of the history has been adjusting, or "" once it has ended. */
let adjusting = "";

/**
 * @param {string} name
 * @returns {string} "" if it is not set
 */
export function setting(name) {
    return settings.get(name) || "";
}

/**
 * @param {string} name
 * @param {string[]} choices the first is the default
 */
export function settingOf(name, choices) {
    return choices.includes(setting(name)) ? setting(name) : choices[0];
}

/** @param {Record<string, string | number>} changes "" unsets */
function applyChanges(changes) {
    for (const [name, value] of Object.entries(changes)) {
        if (value === "") settings.delete(name);
        else settings.set(name, `${value}`);
    }
    redraw(drawPage);
    return `#${settings}`;
}

/**
 * Changes the view as a step that Back undoes, and returns whether anything changed.
 * @param {Record<string, string | number>} changes
 */
export function go(changes) {
    const before = `#${settings}`;
    const after = applyChanges(changes);
    adjusting = "";
    if (after !== before) history.pushState(null, "", after);
    return after !== before;
}

/**
 * The same for typing and for arrow keys, where a step for each key would flood the history. So a
 * run of changes to the same settings is one step.
 * @param {Record<string, string | number>} changes
 */
export function adjust(changes) {
    const names = Object.keys(changes).sort().join();
    if (adjusting === names) history.replaceState(null, "", applyChanges(changes));
    else if (go(changes)) adjusting = names;
}

export function endAdjusting() {
    adjusting = "";
}

export function goHome() {
    go(Object.fromEntries([...settings.keys()].map((name) => [name, ""])));
}

/** @param {() => void} draw draws the whole page from the settings */
export function followAddress(draw) {
    const read = () => {
        adjusting = "";
        settings = new URLSearchParams(location.hash.slice(1));
        redraw(draw);
    };
    let width = innerWidth;
    drawPage = draw;
    addEventListener("popstate", read);
    // A phone's height changes with each scroll, as its address bar comes and goes.
    addEventListener("resize", () => {
        if (width !== innerWidth) redraw(draw);
        width = innerWidth;
    });
    read();
    document.body.dataset.readyAt = `${Math.round(performance.now())}`;
}
