// The view is the part of the address after "#", and nothing else holds it. So reloading, Back and a mailed
// link all show the same. A part of the page that has read a key is drawn again when that key changes.

let address = new URLSearchParams(location.hash.slice(1));

const watchers = new Set();
let keysRead = null;

const currentValue = (key) => address.getAll(key).join('\n');

function viewList(key) {
    keysRead?.set(key, currentValue(key));
    return address.getAll(key);
}

const view = (key) => viewList(key)[0] ?? '';

function runWatcher(watcher) {
    const outer = keysRead;
    keysRead = watcher.read = new Map();
    try {
        watcher.update(watcher.node);
    } finally {
        keysRead = outer;
    }
}

/// Calls `update` now, and whenever a key changes that it has read, for as long as `node` is on the page.
function watch(node, update) {
    const watcher = {node, update};
    watchers.add(watcher);
    runWatcher(watcher);
    return node;
}

/// Keeps the children of `node` equal to what `draw` returns.
const live = (node, draw) => watch(node, () => fill(node, draw()));

/// An outer part comes before those inside it, which it replaces.
function refresh() {
    const focused = document.activeElement;
    for (const watcher of [...watchers]) {
        if (!watcher.node.isConnected) {
            watchers.delete(watcher);
        } else if ([...watcher.read].some(([key, value]) => currentValue(key) !== value)) {
            runWatcher(watcher);
        }
    }
    if (focused?.id && !focused.isConnected) byId(focused.id)?.focus({preventScroll: true});
}

/// A value is a text, a list of texts, or null to remove the key.
function addressWith(changes) {
    const changed = new URLSearchParams(address);
    for (const [key, value] of Object.entries(changes)) {
        changed.delete(key);
        for (const one of [value].flat().filter(Boolean)) changed.append(key, one);
    }
    return changed;
}

const hashOf = (keys) => `#${String(keys).replaceAll('%3A', ':').replaceAll('%2C', ',')}`;

/// The key "at" names the element that a link opens at.
function scrollToPlace() {
    const place = byId(address.get('at'));
    place?.scrollIntoView();
    if (place?.tabIndex === 0) place.focus({preventScroll: true});
}

function cardInSight() {
    const isInSight = (card) => card.getBoundingClientRect().bottom > innerHeight / 3;
    return scrollY > 0 ? [...document.querySelectorAll('.card')].find(isInSight)?.id : null;
}

/// Shows a change without recording it, as during a drag.
function preview(changes) {
    address = addressWith(changes);
    refresh();
}

/// Changes in a row that have the same `series`, as the letters of a word, are one step for Back.
function go(changes, series = null) {
    preview({at: cardInSight(), ...changes});
    const continues = (series && history.state?.series === series) || hashOf(address) === location.hash;
    history[continues ? 'replaceState' : 'pushState']({series}, '', hashOf(address));
    if (changes.at) scrollToPlace();
}

function link(changes, attributes, ...children) {
    const aim = ({currentTarget}) => currentTarget.href = hashOf(addressWith(changes));
    const onclick = (event) => {
        event.stopPropagation();
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        go(changes);
    };
    const href = hashOf(addressWith(changes));
    return element('a', {href, onclick, onfocus: aim, onpointerenter: aim, ...attributes}, children);
}

/// `others` are further changes that typing makes.
function searchField(key, attributes, others = {}) {
    const oninput = () => go({[key]: field.value, ...others}, key);
    const field = element('input', {type: 'search', spellcheck: false, oninput, ...attributes});
    return watch(field, () => {
        if (field.value !== view(key)) field.value = view(key);
    });
}

/// Buttons of which one is pressed. `choices` are pairs of a value and its label; the first is the default.
function switchOf(key, choices, others = {}) {
    const isChosen = (value) => value === (choices.find(([one]) => one === view(key)) ?? choices[0])[0];
    const choice = ([value, label]) => watch(button({onclick: () => go({[key]: value, ...others})}, label),
                                             (made) => made.setAttribute('aria-pressed', isChosen(value)));
    return element('span', {class: 'switch', role: 'group'}, choices.map(choice));
}

addEventListener('popstate', () => {
    address = new URLSearchParams(location.hash.slice(1));
    refresh();
    if (!history.state) scrollToPlace();  // a pasted address
});
