// The two panes, side by side or one above the other, and the divider that resizes them.

import {byId} from "./dom.js";

const KEY_STEP = 5;
/** The first pane's part, in percent, for each way that they lie. */
const parts = {beside: 55, stacked: 66};

/** @param {boolean} stacked */
export function arrangePanes(stacked) {
    const [panes, divider] = [byId("panes"), byId("divider")];
    const way = stacked ? "stacked" : "beside";
    /** @param {number} percent */
    const resize = (percent) => {
        parts[way] = Math.round(Math.max(10, Math.min(90, percent)));
        panes.style.setProperty("--first", `${parts[way]}%`);
        divider.setAttribute("aria-valuenow", `${parts[way]}`);
    };
    panes.className = stacked ? "stacked" : "";
    divider.setAttribute("aria-orientation", stacked ? "horizontal" : "vertical");
    divider.onpointerdown = ({pointerId}) => divider.setPointerCapture(pointerId);
    divider.onpointermove = ({pointerId, clientX, clientY}) => {
        const {left, top, width, height} = panes.getBoundingClientRect();
        const part = stacked ? (clientY - top) / height : (clientX - left) / width;
        if (divider.hasPointerCapture(pointerId)) resize(100 * part);
    };
    divider.onkeydown = (event) => {
        const direction = ["ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown"].indexOf(event.key);
        if (direction < 0) return;
        event.preventDefault();
        resize(parts[way] + (direction < 2 ? -KEY_STEP : KEY_STEP));
    };
    resize(parts[way]);
}
