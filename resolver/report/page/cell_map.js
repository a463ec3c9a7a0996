// A grid of cells whose colour deepens with their value, for the heat map and the matrix of messages.

const cellShades = 24;

/// By the map's id, so that the keyboard keeps its place when the map is drawn again.
const cellCursors = new Map();

function cellPaths({rows, columns, level}) {
    const [width, height] = [columns > 48 ? 1 : 1 - columns / 600, rows > 48 ? 1 : 0.94];
    const paths = Array(cellShades + 1).fill('');
    for (const row of upTo(rows)) {
        for (const column of upTo(columns)) {
            const value = level(row, column);
            if (value !== null)
                paths[Math.ceil(value * cellShades)] += `M${column} ${row}h${width}v${height}h-${width}z`;
        }
    }
    return paths.map((d, shade) =>
                         d && shape('path', {d, 'fill-opacity': 0.07 + (0.93 * shade) / cellShades}));
}

/// `map` has an `id`, a `label`, a number of `rows` and `columns`, and three functions of a row and a column:
/// `level`, from 0 to 1 or null for no data, `describe` and `choose`. `outline` is a rectangle of chosen
/// cells.
function cellMap(map) {
    const {id, rows, columns} = map;
    const cursor = shape('rect', {class: 'cursor', width: 1, height: 1});
    const place = () => cellCursors.get(id) ?? [0, 0];
    const pointAt = (row, column) => {
        cellCursors.set(id, [clamp(row, 0, rows - 1), clamp(column, 0, columns - 1)]);
        furnish(cursor, {y: place()[0], x: place()[1]}, []);
        byId(`${id}-detail`).textContent = map.describe(...place());
    };
    const onpointermove = ({clientX, clientY, currentTarget}) => {
        const {left, top, width, height} = currentTarget.getBoundingClientRect();
        pointAt(Math.floor(((clientY - top) / height) * rows),
                Math.floor(((clientX - left) / width) * columns));
    };
    const onkeydown = (event) => {
        const step = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key];
        if (event.key === 'Enter') map.choose(...place());
        if (!step) return;
        event.preventDefault();
        pointAt(place()[0] + step[0], place()[1] + step[1]);
    };
    const attributes = {
        id: `${id}-cells`,
        class: 'cells',
        tabindex: 0,
        role: 'application',
        'aria-label': `${map.label}: arrows move, Enter chooses the rank`,
        onpointermove,
        onpointerdown: onpointermove,
        onkeydown,
        onfocus: () => pointAt(...place()),
        onclick: () => map.choose(...place())
    };
    const outline = map.outline && shape('rect', {class: 'outline', ...map.outline});
    return element('div', attributes, drawing(columns, rows, {}, cellPaths(map), outline, cursor));
}

const cellDetail = (id, help) => element('p', {id: `${id}-detail`, class: 'detail', role: 'status'}, help);
const cellScale = (least, most) => div('scale faint', least, element('i'), most);

/// All of a few labels, or the first and the last.
function cellAxis(name, labels, most) {
    const shown = labels.length <= most ? labels : [labels[0], labels.at(-1)];
    return div(classes('axis faint', name, shown !== labels && 'ends'),
               shown.map((label) => span(null, label)));
}
