// What was counted: for the job, each rank and each marked region.
//
// data.counts has the tables `job`, `ranks`, `regions` and `regionsByRank`, and `notes`. A table is
// {caption, titles, rows}. A cell is a text, or [value, text] for a number.

function countTable({caption, titles, rows}, firstRows = 40) {
    if (rows.length === 0) return [];
    const column = (title, at) => ({
        title,
        class: rows.some((row) => Array.isArray(row[at])) ? 'number' : null,
        value: (row) => (Array.isArray(row[at]) ? row[at][0] : row[at] || null),
        text: (row) => (Array.isArray(row[at]) ? row[at][1] : row[at]),
    });
    const columns = titles.map(column).filter((one) => rows.some((row) => one.text(row) !== ''));
    return [element('p', {class: 'detail'}, caption), sortableTable(columns, rows, {firstRows})];
}

function countsOfJob({job, ranks, regions}) {
    return [
        ...countTable(job), ...(ranks.rows.length > 1 ? countTable(ranks, 8) : []), ...countTable(regions)
    ];
}

function countsOfRank({ranks, regions, regionsByRank}, number) {
    const rows = ranks.rows.filter(([[own]]) => own === number);
    if (rows.length === 0) return [element('p', {class: 'detail'}, `Rank ${number} was not counted.`)];
    const parts = countTable({...ranks, rows});
    if (regionsByRank[number]) return [...parts, ...countTable(regionsByRank[number])];
    const notKept =
        `This page holds no regions of rank ${number}. mpiprof report --ranks=${number} gives them.`;
    return regions.rows.length > 0 ? [...parts, element('p', {class: 'detail'}, notKept)] : parts;
}

function showCounts(rank) {
    const {counts} = data;
    showSection('counted', counts !== null);
    if (counts === null) return;
    byId('counts').replaceChildren(...(rank ? countsOfRank(counts, rank.number) : countsOfJob(counts)),
                                   ...counts.notes.map((note) => element('p', {class: 'detail'}, note)));
}
