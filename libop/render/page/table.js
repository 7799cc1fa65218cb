// Tables that sort by a click on a title, and whose rows are picked by pointer or by arrow keys.

import {adjust, go, setting} from "./address.js";
import {button, el, swatch} from "./dom.js";

const ROWS_AT_FIRST = 200;

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} name
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows in their usual order
 * @property {boolean} [sortable]
 * @property {(row: Row) => Record<string, string | number>} [pick] the settings that pick a row
 * @property {(row: Row) => boolean} [isPicked]
 */

/**
 * The address has "sort=KEY" for a column's natural order, largest or A first, and "-KEY" against it.
 * @template Row
 * @param {TableOptions<Row>} table
 */
function sortedRows({columns, rows, sortable}) {
    const sign = setting("sort").startsWith("-") ? -1 : 1;
    const column = columns.find(({key}) => key === setting("sort").replace(/^-/, ""));
    if (!sortable || !column) return rows;
    const {value, text} = column;
    const {compare} = new Intl.Collator("en", {numeric: true});
    return [...rows].sort((a, b) => sign * (value ? value(b) - value(a) : compare(text(a), text(b))));
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {TableOptions<Row>} table
 */
function titleCell({key, title, value}, {name, sortable}) {
    const natural = setting("sort") === key;
    const cell = el("th", {class: value ? "number" : "", scope: "col"}, !sortable ? title :
        button(`${name}-sort-${key}`, () => go({sort: natural ? `-${key}` : key}), {}, title));
    if (sortable && (natural || setting("sort") === `-${key}`)) {
        cell.setAttribute("aria-sort", natural === !!value ? "descending" : "ascending");
    }
    return cell;
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function bodyCell({key, text, value, share, colour, parts}, row) {
    const cell = el("td", {"class": value ? "number" : "", "data-column": key},
        !!colour && swatch(colour(row)), ...(parts ? parts(row) : [text(row)]));
    if (!value && text(row).length > 20) cell.title = text(row);
    if (value) cell.dataset.value = `${value(row)}`;
    if (share) cell.style.setProperty("--share", `${100 * Math.max(0, share(row))}%`);
    cell.classList.toggle("bar", !!share);
    return cell;
}

/**
 * @param {KeyboardEvent} event
 * @param {number} at
 * @param {number} count
 * @returns {number | undefined} the row that the key leads to
 */
function rowForKey(event, at, count) {
    /** @type {Record<string, number>} */
    const moves = {ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -count, End: count};
    return event.key in moves ? Math.max(0, Math.min(count - 1, at + moves[event.key])) : undefined;
}

/**
 * @template Row
 * @param {TableOptions<Row>} table
 * @param {Row[]} rows
 * @param {HTMLElement[]} lines
 */
function makePickable({name, pick, isPicked}, rows, lines) {
    if (!pick) return;
    const picked = isPicked ? rows.findIndex(isPicked) : -1;
    lines.forEach((line, at) => {
        line.tabIndex = at === Math.max(0, picked) ? 0 : -1;
        line.dataset.key = `${name}-row-${at}`;
        line.className = at === picked ? "pickable picked" : "pickable";
        line.classList.toggle("target", at === picked && Object.keys(pick(rows[at])).some(setting));
        line.onclick = () => {
            go(pick(rows[at]));
            if (isPicked) document.dispatchEvent(new Event("picked"));
        };
        line.onkeydown = (event) => {
            const next = rowForKey(event, at, lines.length);
            if (event.key === "Enter" && event.target === line) line.click();
            if (next === undefined) return;
            event.preventDefault();
            lines[next].focus();
            if (isPicked) adjust(pick(rows[next]));
        };
    });
}

/**
 * A phone has room for two or three columns, so the names follow the first figure there.
 * @template Row
 * @param {Column<Row>[]} columns
 */
function orderedForScreen([first, ...rest]) {
    const narrow = matchMedia("(max-width: 860px)").matches;
    const names = rest.filter(({key}) => narrow && ["function", "symbol", "line"].includes(key));
    return [first, ...names, ...rest.filter((column) => !names.includes(column))];
}

/**
 * @template Row
 * @param {TableOptions<Row>} table
 */
export function drawTable(table) {
    const columns = orderedForScreen(table.columns);
    const all = sortedRows(table);
    const rows = all.slice(0, Math.max(ROWS_AT_FIRST, Number(setting("rows")) || 0));
    const lines = rows.map((row) => el("tr", {}, ...columns.map((column) => bodyCell(column, row))));
    const more = button(`${table.name}-more`, () => adjust({rows: 4 * rows.length}), {}, "Show more");
    makePickable(table, rows, lines);
    return el("div", {},
        el("table", {id: table.name},
            el("thead", {}, el("tr", {}, ...columns.map((column) => titleCell(column, table)))),
            el("tbody", {}, ...lines)),
        rows.length < all.length && el("p", {class: "hint"}, `${rows.length} of ${all.length} rows. `, more));
}

/** @typedef {Record<string, [string, (number | null)?]>} ReportRow */

/**
 * A command's table, with the columns that it has as text.
 * @param {ReportTable} report
 * @returns {{columns: Column<ReportRow>[], rows: ReportRow[]}}
 */
export function readReport({columns, cells}) {
    /** @type {ReportRow[]} */
    const rows = [];
    for (let at = 0; at < cells.length; at += columns.length) {
        rows.push(Object.fromEntries(columns.map(({key}, i) => [key, cells[at + i]])));
    }
    return {rows, columns: columns.filter(({title}) => title).map(({key, title}) => ({
        key, title,
        text: (row) => row[key].length > 1 ? row[key][0].trim() : row[key][0],
        value: rows.length && rows[0][key].length > 1 ? (row) => row[key][1] || 0 : undefined,
    }))};
}
