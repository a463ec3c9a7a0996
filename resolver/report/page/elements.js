// The making of elements. Names only ever become text nodes and values of attributes, never markup.

const byId = (id) => document.getElementById(id);

/// Children may be nested lists, and may be null, false or empty.
function fill(parent, ...children) {
    const all = document.createDocumentFragment();
    for (const child of children.flat(Infinity)) {
        if (child) all.append(child);
    }
    parent.replaceChildren(all);
    return parent;
}

function furnish(made, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith('on')) {
            made.addEventListener(name.slice(2), value);
        } else if (value !== null) {
            made.setAttribute(name, value);
        }
    }
    return fill(made, children);
}

function element(tag, attributes = {}, ...children) {
    return furnish(document.createElement(tag), attributes, children);
}

function shape(tag, attributes, ...children) {
    return furnish(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/// A drawing that is stretched over the room that it gets.
function drawing(width, height, attributes, ...children) {
    const frame = {viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none'};
    return shape('svg', {...frame, ...attributes}, children);
}

const classes = (...names) => names.filter(Boolean).join(' ') || null;
const div = (name, ...children) => element('div', {class: name}, children);
const span = (name, ...children) => element('span', {class: name}, children);
const button = (attributes, ...children) => element('button', {type: 'button', ...attributes}, children);
const detail = (...text) => text.some(Boolean) && element('p', {class: 'detail'}, text);
const markOf = (mark) => mark && span('mark', mark);
const swatch = (colour) => element('i', {class: 'swatch', style: `background:${colour}`});

/// `entries` are lists of a text, its colour, and perhaps a figure.
function legend(entries) {
    const entry = ([text, colour, figure]) =>
        span(null, swatch(colour), text, figure && element('b', {}, ` ${figure}`));
    return div('legend', entries.map(entry));
}

const contains = (text, query) => text.toLowerCase().includes(query.toLowerCase());
const asSentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
