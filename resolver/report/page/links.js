// Turns the names of functions and of source lines into links, where the page knows exactly what they name.

const rowIdOf = (id) => `function-${id}`;

/// The change of view that opens a function's row.
function openingOf(id, line = null) {
    return {open: functions.get(id).key, line, list: null, 'filter.functions': null, at: rowIdOf(id)};
}

function idOfFunction(name) {
    const facts = functionsByKey.get(name);
    return facts?.namesakes.length === 0 ? facts.id : null;
}

function idOfLine(place) {
    const id = functionsByLine.get(place);
    return functions.has(id) ? id : null;
}

function functionLink(name, id = idOfFunction(name)) {
    return functions.has(id) ? link(openingOf(id), {}, name) : name;
}

const linePattern = /[\w.+-]+\.\w+:\d+/g;
const linkPattern = new RegExp(`(${linePattern.source}|\\bMPI_\\w+)`);

/// The text, with links for the source lines and MPI calls in it.
function withLinks(text) {
    return text.split(linkPattern).map((part, i) => {
        if (i % 2 === 0) return part;
        return idOfLine(part) === null ? functionLink(part) : link(openingOf(idOfLine(part), part), {}, part);
    });
}
