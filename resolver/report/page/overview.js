// The first screen: what ran, where the time went, the findings, and crashes.

const activities = [
    ['compute', 'compute'], ['mpi', 'MPI'], ['openmp', 'OpenMP waiting or scheduling'],
    ['startup', 'start-up']
];

function splitBar(title, split, format) {
    const parts = activities.filter(([key]) => split[key] > 0);
    const swatch = (key, more = '') => ({style: `background:var(--${key});${more}`});
    return [
        element('div', {}, element('b', {}, title),
                element('span', {class: 'faint'}, ` ${format(split.total)}`)),
        element('div', {class: 'split'},
                parts.map(([key]) => element('i', swatch(key, `flex:${split[key]}`)))),
        element('div', {class: 'legend'},
                parts.map(([key, name]) => element('span', {}, element('i', swatch(key)),
                                                   `${name} ${formatShare(split[key], split.total)}`))),
    ];
}

function mpiCallTable(view) {
    const caller = (site) => data.functions[site.caller];
    const columns = [
        {title: 'MPI call', value: (site) => site.name, class: 'code'},
        {
            title: 'called from',
            class: 'wide',
            value: (site) => site.source || (caller(site)?.name ?? ''),
            text: (site) => site.source || (caller(site) ? [caller(site).name, markOf(caller(site))] : ''),
        },
        {
            title: 'calls',
            value: (site) => site.calls,
            text: (site) => site.calls?.toLocaleString('en'),
            class: 'number'
        },
        {
            title: data.sampled ? 'samples' : 'cost',
            value: (site) => site.cost,
            text: (site) => formatShare(site.cost, view.cost.total),
            class: 'number'
        },
    ];
    if (view.wall) {
        const text = (site) => (site.wall === null ? '' : formatShare(site.wall, view.wall.total));
        columns.push({title: 'wall', value: (site) => site.wall, text, class: 'number'});
    }
    return sortableTable(columns, view.mpiSites, {firstRows: 5});
}

function showOverview(view, rank) {
    const scope = rank ? `of rank ${rank.number}` : data.ranks.length > 1 ? 'of all ranks' : '';
    const costs = view.cost?.total ?
        splitBar(`${data.sampled ? 'Samples' : data.metric} ${scope}`, view.cost, formatCost) :
        [];
    const wall = view.wall ? splitBar(`Wall time ${scope}`, view.wall, formatTime) : [];
    byId('splits').replaceChildren(...wall, ...costs);
    if (costs.length === 0 && (data.toolText !== '' || data.counts) && data.metric === '')
        byId('splits').append('This tool makes no profile. What it found is below.');
    else if (costs.length === 0)
        byId('splits').append(rank ? `Rank ${rank.number} has no costs: its data is ${rank.data}.` :
                                     'Nothing was measured.');
    byId('mpi-calls').replaceChildren(view.mpiSites.length > 0 ? mpiCallTable(view) : '');
}

function showFindings() {
    document.title = `mpiprof: ${data.command}`;
    byId('command').textContent = data.command;
    byId('facts').textContent = data.facts;
    byId('findings')
        .append(...data.findings.map(
            (finding) =>
                element('li', {class: finding.warning ? 'warning' : null}, element('p', {}, finding.what),
                        element('p', {class: 'faint'}, finding.cause),
                        finding.remedy ? element('pre', {}, finding.remedy) : null)));
    byId('failures').hidden = data.crashes === '';
    byId('crashes').append(element('pre', {}, data.crashes));
    byId('tool-results').hidden = data.toolText === '';
    byId('tool-text').textContent = data.toolText;
    byId('pruned').textContent = data.pruned;
}
