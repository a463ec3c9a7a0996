// Ties the views to the chosen rank, and starts the page.

const chosen = {
    rank: null,
    view: data.all
};

/// Of a rank whose details were pruned, the page still knows its times and its cells of the heat map.
function viewOf(index) {
    const rank = data.ranks[index];
    if (rank.view) return rank.view;
    const functions = data.heat.map((row) => ({function: row.function, self: row.self[index], total: null}));
    return {
        cost: rank.cost,
        wall: rank.wall,
        functions: functions.filter((row) => row.self > 0).sort((a, b) => b.self - a.self),
        tree: [],
        lines: [],
        calls: [],
        mpiSites: [],
        notKept: `This page holds no details of rank ${rank.number}. mpiprof report --format=html --ranks=${
            rank.number} gives them.`,
    };
}

function chooseRank(index) {
    byId('rank').value = heat.chosen = index;
    Object.assign(chosen, {rank: data.ranks[index] ?? null, view: index < 0 ? data.all : viewOf(index)});
    showOverview(chosen.view, chosen.rank);
    showCounts(chosen.rank);
    showFlame(chosen.view);
    showFunctions(chosen.view);
    showLibraries(chosen.rank);
    drawHeat();
}

function setUpTheme() {
    const setDark = (dark) => document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    const preference = matchMedia('(prefers-color-scheme: dark)');
    setDark(preference.matches);
    preference.addEventListener('change', () => setDark(preference.matches));
    byId('theme').addEventListener('click', () => setDark(document.documentElement.dataset.theme !== 'dark'));
}

function setUpControls() {
    const label =
        ({number, host, data: state, spawnedBy}) => [number, host, spawnedBy !== null && '(spawned)',
                                                     state !== 'complete' && `(${state})`]
                                                        .filter((part) => part || part === 0)
                                                        .join(' ');
    byId('rank').append(new Option(`all ${data.ranks.length}`, -1));
    data.ranks.forEach((rank, index) => byId('rank').append(new Option(label(rank), index)));
    byId('rank').addEventListener('change', (event) => chooseRank(Number(event.target.value)));
    byId('flame-search').addEventListener('input', searchFlame);
    byId('flame-reset').addEventListener('click', () => showFlame(chosen.view));
    byId('function-search').addEventListener('input', () => showFunctions(chosen.view));
    byId('library-search').addEventListener('input', () => showLibraries(chosen.rank));
    addEventListener('keydown', (event) => {
        if (event.key !== '/' || event.target.matches('input')) return;
        event.preventDefault();
        byId(byId('stacks').hidden ? 'function-search' : 'flame-search').focus();
    });
}

setUpTheme();
setUpControls();
showFindings();
showSection('code', data.metric !== '');
showLoops();
showHeat(chooseRank);
chooseRank(-1);
