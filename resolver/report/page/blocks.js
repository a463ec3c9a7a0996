// Draws a section's blocks, each with the widget that it names.

function splitBar(parts) {
    const part = (one) => {
        const title = `${one.name} ${formatShare(one.share, 1)}`;
        return element('i', {title, style: `background:${colourOfPart(one)};flex:${1000 * one.share}`});
    };
    return [div('split', parts.map(part)), shareLegend(parts)];
}

function noteWidget({label, text, verbatim, parts = [], remark}) {
    return div(classes('note', parts.length > 0 && 'divided'),
               element('p', {}, label && element('b', {}, `${label} `), withLinks(text)),
               parts.length > 0 && splitBar(parts), detail(remark && asSentence(remark)),
               verbatim && element('pre', {}, verbatim));
}

function entriesWidget({rows, usualRows}, id) {
    const entry = ({title, blocks}, i) =>
        element('li', {}, element('p', {}, element('b', {}, title)), drawBlocks(blocks, `${id}.${i}`));
    const usual = usualRows || 20;
    const showsAll = view(`all.${id}`) !== '';
    return [
        element('ul', {class: 'entries'}, (showsAll ? rows : rows.slice(0, usual)).map(entry)),
        rows.length > usual && moreButton(id, rows.length, showsAll)
    ];
}

/// The tables of code have cards of their own; see flame.js and functions.js.
const widgets = {
    note: noteWidget,
    table: tableWidget,
    bars: barsWidget,
    entries: entriesWidget,
    heat: heatWidget,
    matrix: matrixWidget,
    cores: coresWidget,
    series: seriesWidget,
    plot: plotWidget
};
const hasWidget = (block) => block.widget in widgets;

/// `place` names the blocks in the address, where they have no key.
function drawBlocks(blocks, place) {
    return blocks.filter(hasWidget).map((block, i) => {
        const style = classes('block', block.columns?.length <= 5 && 'small');
        const caption = block.caption && element('h3', {}, block.caption);
        return div(style, caption, widgets[block.widget](block, block.key || `${place}.${i}`),
                   detail(block.footnotes));
    });
}
