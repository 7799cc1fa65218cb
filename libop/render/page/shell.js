// What is around the panes of both kinds of page: title, search, notes, theme and keys.

import {adjust, endAdjusting, go, goHome, setting} from "./address.js";
import {byId, el, fill} from "./dom.js";
import {countText} from "./format.js";

/** @typedef {{keys: string, does: string, action?: (key: string) => void}} Shortcut */

const searchField = /** @type {HTMLInputElement} */ (byId("search"));
const helpDialog = /** @type {HTMLElement & {showModal: () => void}} */ (byId("help"));

export function readData() {
    const element = byId("data");
    const data = JSON.parse(element.textContent || "");
    element.remove();
    return data;
}

/**
 * A search is for any part of a function's or its binary's name, in either case.
 * @returns {((...names: string[]) => boolean) | null} null if there is none
 */
export function searchMatcher() {
    const wanted = setting("search").trim().toLowerCase();
    return wanted ? (...names) => names.some((name) => name.toLowerCase().includes(wanted)) : null;
}

/** @returns {((func: Func) => boolean) | null} */
export function functionMatcher() {
    const matches = searchMatcher();
    return matches && ((func) => matches(func.name, func.binary.name));
}

/**
 * Warnings come first, and are unfolded at first.
 * @param {Note[]} notes
 */
export function drawShell(notes) {
    const warnings = notes.filter(({isWarning}) => isWarning).map(({text}) => `warning: ${text}`);
    const others = notes.filter(({isWarning}) => !isWarning).map(({text}) => text);
    const all = [...new Set([...warnings, ...others])];
    const details = /** @type {HTMLDetailsElement} */ (byId("notes"));
    if (!details.childElementCount) details.open = warnings.length > 0;
    details.hidden = !all.length;
    fill(details,
        el("summary", {"data-key": "notes"}, el("b", {}, countText(all.length, "notes")),
            el("span", {}, all.join("; "))),
        el("ul", {}, ...all.map((note) => el("li", {class: warnings.includes(note) ? "warning" : ""}, note))));
    if (searchField.value !== setting("search")) searchField.value = setting("search");
}

/** Puts the keyboard in the flame graph, or in the view's table. */
export function focusView() {
    const first = document.querySelector('#view .scroll [tabindex="0"], #view .finding');
    if (first instanceof HTMLElement) first.focus({preventScroll: true});
}

function switchTheme() {
    const root = document.documentElement;
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
}

function followSystemTheme() {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const apply = () => document.documentElement.setAttribute("data-theme", dark.matches ? "dark" : "light");
    dark.addEventListener("change", apply);
    apply();
}

/** Undoes the narrowest choice. */
function backOut() {
    const name = ["search", "zoom", "from", "to"].find(setting);
    if (name) go(name === "from" ? {from: "", to: ""} : {[name]: ""});
}

/** @param {Shortcut[]} shortcuts */
function listenToKeys(shortcuts) {
    addEventListener("keydown", (event) => {
        const typing = event.target === searchField || event.target instanceof HTMLSelectElement;
        if (event.ctrlKey || event.metaKey || event.altKey || helpDialog.hasAttribute("open")) return;
        if (event.target === searchField && ["Enter", "Escape"].includes(event.key)) searchField.blur();
        const shortcut = shortcuts.find(({keys}) => keys.split(" ").includes(event.key));
        if (!shortcut || !shortcut.action || (typing && event.key !== "Escape")) return;
        event.preventDefault();
        shortcut.action(event.key);
    });
}

/**
 * @param {string} title
 * @param {string} description
 * @param {Shortcut[]} own the keys of this kind of page
 * @param {string} viewOfSearch shows a search's results, where the first view cannot
 */
export function startShell(title, description, own, viewOfSearch = "") {
    /** @type {Shortcut[]} */
    const shortcuts = [
        ...own,
        {keys: "/", does: "Search", action: () => searchField.focus()},
        {keys: "v", does: "Go to the flame graph, or the view's table", action: focusView},
        {keys: "Tab", does: "Go to the timeline, the flame graph or a table, and then use the arrow keys"},
        {keys: "Enter Backspace", does: "Zoom in and out of the flame graph"},
        {keys: "Escape", does: "Clear the search, the zoom or the time range", action: backOut},
        {keys: "r", does: "Reset everything", action: goHome},
        {keys: "t", does: "Light or dark", action: switchTheme},
        {keys: "?", does: "This list", action: () => helpDialog.showModal()},
    ];
    document.title = `kprof: ${title}`;
    fill(byId("description"), el("b", {}, title), ` ${description}`);
    fill(byId("keys"), ...shortcuts.flatMap(({keys, does}) =>
        [el("dt", {}, ...keys.split(" ").map((key) => el("kbd", {}, key))), el("dd", {}, does)]));
    searchField.oninput = () => adjust({search: searchField.value, view: setting("view") || viewOfSearch});
    searchField.onblur = endAdjusting;
    byId("skip").onclick = focusView;
    byId("reset").onclick = goHome;
    byId("theme").onclick = switchTheme;
    byId("show-help").onclick = () => helpDialog.showModal();
    // Where the panes lie one below the other, the one that a click fills would be out of sight.
    document.addEventListener("picked", () => byId("detail").scrollIntoView({block: "nearest"}));
    followSystemTheme();
    listenToKeys(shortcuts);
}
