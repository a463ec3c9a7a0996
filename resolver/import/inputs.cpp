#include "resolver/import/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "resolver/import/callgrind/callgrind_reader.hpp"
#include "resolver/import/profile_file.hpp"
#include "resolver/import/rank_numbers.hpp"
#include "wrappers/message/numbers.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/layout.hpp"

namespace mpiprof {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view what_inputs_are =
    "name a run directory, a perf.data, callgrind or gperftools file, folded stacks, or a folder of such files";

struct FoundFile {
    std::string path;
    CallgrindOrigin origin;
};

/// For a file that is empty or unreadable.
bool is_named_like_a_profile(const fs::path& path) {
    const std::string name = path.filename();
    const auto holds = [&](std::string_view part) { return name.find(part) != std::string::npos; };
    const bool is_log = name.ends_with(".log") || name.ends_with(".err") || name.ends_with(".txt");
    return !is_log && ((holds("perf") && holds(".data")) || holds("callgrind.out") || holds(".prof") ||
                       holds(".folded"));
}

class InputSearch {
public:
    void add(const std::string& name) {
        std::error_code unreadable;
        if (is_run_directory(name)) {
            add_run(name);
        } else if (fs::is_directory(name, unreadable)) {
            add_folder(name);
        } else {
            const ProfileFile file{name, ProfileFile::Extent::start};
            if (file.format() == nullptr && !file.bytes().empty()) {
                throw Error{{.what = "cannot read " + name + ": " + describe_foreign(file.bytes()),
                             .remedy = std::string{what_inputs_are}}};
            }
            add_file(name, file);
        }
    }

    /// A rank that died early leaves an empty file, which only the names of its siblings give away.
    void add_empty_siblings() {
        std::set<std::string> patterns;
        for (const FoundFile& file : files) patterns.insert(path_pattern(file.path));
        for (const std::string& path : empty_files_) {
            if (patterns.contains(path_pattern(path)) && is_new(path)) files.push_back({path, {}});
        }
    }

    std::vector<std::string> runs;
    std::vector<FoundFile> files;

private:
    bool is_new(const fs::path& path) {
        std::error_code unresolved;
        const fs::path real = fs::canonical(path, unresolved);
        ++matches_;
        return seen_.insert(unresolved ? path : real).second;
    }

    void add_run(const std::string& path) {
        if (is_new(path)) runs.push_back(path);
    }

    void add_file(const std::string& path, const ProfileFile& file) {
        if (!is_new(path)) return;
        const bool is_callgrind = file.format() == &callgrind_format;
        files.push_back({path, is_callgrind ? callgrind_origin(file.bytes()) : CallgrindOrigin{}});
    }

    void add_if_profile(const fs::path& path) {
        if (path.extension() == ".old") return;  // perf's backup of the recording before
        try {
            const ProfileFile file{path, ProfileFile::Extent::start};
            if (file.bytes().empty() ? is_named_like_a_profile(path) : file.format() != nullptr) {
                add_file(path, file);
            } else if (file.bytes().empty()) {
                empty_files_.push_back(path);
            }
        } catch (const Error&) {
            if (is_named_like_a_profile(path)) throw;
        }
    }

    /// Adds the folder's profiles, or else its runs. Returns its other folders.
    std::vector<fs::path> add_entries(const fs::path& folder, std::error_code& unreadable) {
        std::vector<fs::path> entries{fs::directory_iterator{folder, unreadable}, fs::directory_iterator{}};
        std::ranges::sort(
            entries, precedes_naturally, [](const fs::path& path) -> auto& { return path.native(); });
        const std::size_t before = matches_;
        std::vector<fs::path> folders;
        for (const fs::path& entry : entries) {
            std::error_code vanished;
            if (fs::is_directory(entry, vanished)) {
                folders.push_back(entry);
            } else {
                add_if_profile(entry);
            }
        }
        if (matches_ != before) return {};
        for (const fs::path& entry : folders) {
            if (is_run_directory(entry)) add_run(entry);
        }
        return matches_ == before ? folders : std::vector<fs::path>{};
    }

    void add_folder(const std::string& name) {
        const std::size_t before = matches_;
        std::error_code unreadable;
        for (const fs::path& inner : add_entries(name, unreadable)) {
            std::error_code ignored;
            add_entries(inner, ignored);
        }
        if (unreadable) {
            throw Error{
                {.what = "cannot read " + name + ": " + unreadable.message(),
                 .remedy = "a run directory is private to its owner, who can open it with chmod -R go+rX"}};
        }
        if (matches_ == before) {
            throw Error{{.what = name + " is not a run directory, and contains no profile",
                         .remedy = std::string{what_inputs_are}}};
        }
    }

    std::set<fs::path> seen_;
    std::vector<std::string> empty_files_;
    std::size_t matches_ = 0;
};

struct ProcessFiles {
    NamedProcess first;
    std::vector<std::string> paths;
    std::set<std::pair<std::string, std::string>> dumps;  ///< part and thread
};

/// callgrind names further dumps and threads by adding ".2" and "-03" to the name of a process's file.
std::string name_through_pid(const FoundFile& file) {
    const std::string pid = std::to_string(file.origin.pid.value_or(0));
    const std::size_t place = file.path.rfind(pid);
    if (place != std::string::npos) return file.path.substr(0, place + pid.size());
    return file.path.substr(0, file.path.find_last_not_of("0123456789.-") + 1);
}

/// Hosts give out the same pids, so files are of one process only where no dump appears twice.
std::vector<ProcessFiles> group_by_process(const std::vector<FoundFile>& files) {
    std::vector<ProcessFiles> processes;
    std::map<std::tuple<std::uint32_t, std::string, std::string>, std::size_t> known;
    for (const FoundFile& file : files) {
        const auto& [pid, command, part, thread] = file.origin;
        std::size_t index = processes.size();
        if (pid) {
            std::size_t& last =
                known.try_emplace({*pid, command, name_through_pid(file)}, index).first->second;
            if (last != index && processes[last].dumps.contains({part, thread})) last = index;
            index = last;
        }
        if (index == processes.size()) processes.push_back({.first = {file.path, pid}});
        processes[index].paths.push_back(file.path);
        processes[index].dumps.insert({part, thread});
    }
    return processes;
}

/// With a file for each thread, callgrind leaves the one without a thread's number empty.
void drop_empty_stems(std::vector<FoundFile>& files) {
    std::set<std::string> stems;
    for (const FoundFile& file : files) {
        if (!file.origin.thread.empty()) stems.insert(file.path.substr(0, file.path.rfind('-')));
    }
    std::erase_if(files,
                  [&](const FoundFile& file) { return !file.origin.pid && stems.contains(file.path); });
}

std::optional<std::vector<RankNumber>> ranks_from_names(const std::vector<ProcessFiles>& processes) {
    std::vector<NamedProcess> names;
    std::vector<RankNumber> marked;
    for (const ProcessFiles& process : processes) {
        names.push_back(process.first);
        if (const auto rank = marked_rank(process.first.path)) marked.push_back(*rank);
    }
    return marked.size() == processes.size() ? marked : ranks_by_position(names);
}

Problem numbering_note(const std::vector<RankFiles>& ranks) {
    return {
        .what = "the files' names do not show their ranks, so they are numbered in the order of their names",
        .cause = "rank 0 is " + ranks.front().paths.front() + ", and rank " +
                 std::to_string(ranks.back().number) + " is " + ranks.back().paths.front(),
        .remedy = "to keep MPI's numbers, put them into the names, as in perf.rank-3.data"};
}

}  // namespace

Inputs find_inputs(const std::vector<std::string>& names) {
    InputSearch search;
    for (const std::string& name : names) search.add(name);
    search.add_empty_siblings();
    std::ranges::sort(search.files, precedes_naturally, &FoundFile::path);
    drop_empty_stems(search.files);
    const std::vector<ProcessFiles> processes = group_by_process(search.files);
    const auto numbers = ranks_from_names(processes);

    std::map<RankNumber, std::vector<std::string>> by_rank;
    for (RankNumber index = 0; index < processes.size(); ++index) {
        std::vector<std::string>& paths = by_rank[numbers ? (*numbers)[index] : index];
        paths.insert(paths.end(), processes[index].paths.begin(), processes[index].paths.end());
    }
    Inputs inputs{.runs = std::move(search.runs)};
    for (auto& [number, paths] : by_rank) inputs.ranks.push_back({number, std::move(paths)});
    if (!numbers && processes.size() > 1) inputs.warnings.push_back(numbering_note(inputs.ranks));
    return inputs;
}

}  // namespace mpiprof
