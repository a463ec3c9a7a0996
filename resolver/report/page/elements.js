// The page's data, from formats/html.cpp, and the making of elements. Names only ever become text nodes,
// never markup.

const data = JSON.parse(document.getElementById('data').textContent);
const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith('on')) {
            made.addEventListener(name.slice(2), value);
        } else if (value !== null) {
            made.setAttribute(name, value);
        }
    }
    made.append(...children.flat(Infinity).filter((child) => child !== null && child !== ''));
    return made;
}

const textOf = (cell) => data.texts[Array.isArray(cell) ? cell[0] : cell];
const valueOf = (cell) => (Array.isArray(cell) ? cell[1] : data.texts[cell]);
const placeOf = (table, label) => table.columns.findIndex((column) => column.label === label);

/// The text in a row's column with this label; empty where the table has no such column.
const textIn = (table, row, label) => textOf(table.rows[row][placeOf(table, label)]) ?? '';
const valueIn = (table, row, label) => valueOf(table.rows[row][placeOf(table, label)]);
const rowNumbers = (table) => [...table.rows.keys()];

const formatShare = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
const markOf = (mark) => (mark ? element('span', {class: 'mark'}, mark) : null);
const detail = (text) => (text ? element('p', {class: 'detail'}, text) : null);
const contains = (text, query) => text.toLowerCase().includes(query.toLowerCase());

/// Whether a list such as "0,4-7" holds the rank.
function listHolds(list, rank) {
    return list.split(',').some((range) => {
        const [first, last = first] = range.split('-').map(Number);
        return first <= rank && rank <= last;
    });
}
