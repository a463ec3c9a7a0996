// The page's data, and the making of elements. Names only ever become text nodes, never markup.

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
    made.append(...children.flat().filter((child) => child !== null && child !== ''));
    return made;
}

function showSection(id, shown) {
    byId(id).hidden = document.querySelector(`nav a[href="#${id}"]`).hidden = !shown;
}

function scaled(value, units) {
    let unit = 0;
    for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
    return (unit === 0 || value >= 99.95 ? Math.round(value) : value.toPrecision(3)) + units[unit];
}

const formatTime = (ns) => (ns === 0 ? '0' : scaled(ns, [' ns', ' µs', ' ms', ' s']));
const formatBytes = (bytes) => scaled(bytes, [' B', ' kB', ' MB', ' GB', ' TB']);
const formatCount = (count) => scaled(count, ['', 'k', 'M', 'G', 'T', 'P']);
const formatCost = {
    ns: formatTime,
    bytes: formatBytes
}[data.unit] ??
    formatCount;
const formatShare = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
const baseName = (path) => (path ?? '').split('/').pop();
const sourceOf = (file, line) => baseName(file) + (file && line ? `:${line}` : '');
const markOf = (code) => (code.mark ? element('span', {class: 'mark'}, code.mark) : null);
const markedName = (code) => code.name + (code.mark ? ` [${code.mark}]` : '');
const contains = (text, query) => text.toLowerCase().includes(query.toLowerCase());

/// Whether a list such as "0,4-7" holds the rank.
function listHolds(list, rank) {
    return list.split(',').some((range) => {
        const [first, last = first] = range.split('-').map(Number);
        return first <= rank && rank <= last;
    });
}
