// Draws a section's blocks, each with the widget that it names.

/// What widgets have to do once their elements are in the document.
const afterDrawing = [];

const legend = (entries) =>
    element('div', {class: 'legend'},
            entries.map(([text, colour]) =>
                            element('span', {}, element('i', {style: `background:${colour}`}), text)));

function noteWidget({label, text, verbatim, parts, remark}) {
    const colour = ({key}) => `var(--${key})`;
    const bar = [
        element('div', {class: 'split'},
                parts.map((part) =>
                              element('i', {style: `background:${colour(part)};flex:${1000 * part.share}`}))),
        legend(parts.map((part) => [`${part.name} ${formatShare(part.share, 1)}`, colour(part)]))
    ];
    return element('div', {class: 'note'}, element('p', {}, label && element('b', {}, `${label} `), text),
                   parts.length > 0 ? bar : null,
                   remark && element('p', {class: 'faint'}, asSentence(remark)),
                   verbatim && element('pre', {}, verbatim));
}

const asSentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const rankColumn = (table) => table.columns?.findIndex(({kind}) => kind === 'rank' || kind === 'ranks') ?? -1;

function tableWidget(table) {
    const at = rankColumn(table);
    const isOfRank = (row) =>
        at < 0 || !chosen.rank || listHolds(String(valueOf(table.rows[row][at])), chosen.rank.number);
    return sortableTable(table, rowNumbers(table).filter(isOfRank),
                         table.links ? (row) => functionDetails(table, row) : null);
}

const entriesWidget = ({rows}) =>
    element('ul', {class: 'notes'},
            rows.map(({title, blocks}) =>
                         element('li', {}, element('p', {}, element('b', {}, title)), drawBlocks(blocks))));

/// Lines and calls have none: a function's row opens to them.
const widgets = {
    note: noteWidget,
    table: tableWidget,
    entries: entriesWidget,
    flame: flameWidget,
    heat: heatWidget,
    series: seriesWidget,
    plot: plotWidget
};
const isDrawn = (block) => block.widget in widgets;

const drawBlocks = (blocks) => blocks.filter(isDrawn).map(
    (block) => [detail(block.caption), widgets[block.widget](block), detail(block.footnotes)]);

function drawFindings(findings) {
    if (findings.length === 0)
        return element('p', {class: 'faint'},
                       data.without_findings || 'There are no findings and no warnings.');
    const item = ({what, cause, remedy, blocks}) => element(
        'li', {class: 'warning'}, element('p', {}, /^[a-z]+[ ,]/.test(what) ? asSentence(what) : what),
        element('p', {class: 'faint'}, cause), drawBlocks(blocks), remedy && element('pre', {}, remedy));
    return [detail(data.without_findings), element('ul', {class: 'notes'}, findings.map(item))];
}
