#include "wrappers/container/container_service.hpp"

#include <algorithm>
#include <cstring>

#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/loader/forcing.hpp"
#include "wrappers/loader/forwarding.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/process_status.hpp"

namespace mpiprof {
namespace {

/// Before glibc 2.34 this holds dlsym and its kin; see wrappers/inject/runtime/symbol_versions.
constexpr const char* libdl_name = "libdl.so.2";

bool is_older(const std::string& version, const std::string& other) {
    return strverscmp(version.c_str(), other.c_str()) < 0;
}

std::string library_inside(std::string_view library) {
    return std::string{library_folder_inside} + '/' + std::string{base_name(library)};
}

void take_mpiprof_out(Environment& environment) {
    for (const char* name : {"LD_PRELOAD", "LD_AUDIT"}) {
        std::vector<std::string> entries = split_preload(environment.get(name).value_or(""));
        std::erase_if(entries,
                      [](const std::string& entry) { return base_name(entry).starts_with("libmpiprof-"); });
        environment.set(name, join(entries, ":"));
        if (entries.empty()) environment.unset(name);
    }
}

/// They are options and not variables, so that they add to the user's own and outlast --cleanenv.
std::vector<std::string> runtime_options(const ContainerSetting& setting, Environment environment) {
    std::vector<std::string> options;
    const auto mount = [&options](const std::string& source, const std::string& target) {
        std::ranges::move(mount_options(source, target), std::back_inserter(options));
    };
    mount(setting.loader.library_folder, library_folder_inside);
    mount(std::filesystem::absolute(setting.loader.rank_folder), rank_folder_inside);
    for (const ForcedLibrary& library : setting.plan.forced) mount(library.path, library.path);

    environment.prepend("LD_AUDIT", library_inside(auditor_name));
    environment.set(rank_folder_variable, rank_folder_inside);
    environment.set(container_variable, container_entering);
    for (const char* name : {"LD_AUDIT", rank_folder_variable, container_variable, rank_socket_variable})
        options.insert(options.end(), {"--env", name + ('=' + environment.get(name).value_or(""))});
    return options;
}

/// Tells the readers of the run that some of this rank's paths are not the host's.
void record_runtime(const Request& request, const std::filesystem::path& rank_folder) {
    LineWriter writer{(rank_folder / ("process." + std::to_string(request.sender) + ".txt")).c_str()};
    writer.key("image").text(request.word(WordTag::program)).text("container");
    writer.key("started").number(1);
}

std::vector<std::string> wanted_preloads(const ContainerSetting& setting, bool audited) {
    std::vector<std::string> libraries{setting.loader.library_folder / recorder_name};
    if (!audited && !setting.plan.forced.empty())
        libraries.push_back(setting.loader.library_folder / dlopen_redirector_name);
    libraries.insert(libraries.end(), setting.loader.preloads.begin(), setting.loader.preloads.end());
    return libraries;
}

std::optional<Obstacle> find_glibc_obstacle(const Request& request, const std::string& glibc,
                                            const std::vector<std::string>& libraries) {
    if (glibc.empty()) return Obstacle{"its C library is not glibc", "use an image that has glibc"};
    std::vector<std::string> needs;
    std::ranges::transform(libraries, std::back_inserter(needs), glibc_needed_by);
    if (const std::string needed = std::ranges::max(needs, is_older); is_older(glibc, needed)) {
        return Obstacle{"the image has glibc " + glibc + ", and mpiprof's libraries need " + needed,
                        "use a newer image"};
    }
    if (is_older(glibc, "2.34") && lacks_beside_libc(request, libdl_name))
        return Obstacle{std::string{"the image's glibc has no "} + libdl_name, "add that file to the image"};
    return std::nullopt;
}

/// Those of --env, which --cleanenv drops. The loader's own would name the host's files.
void add_user_variables(const LoaderPlan& plan, Environment& environment) {
    for (const std::string& entry : plan.variables) {
        const std::string name = entry.substr(0, entry.find('='));
        if (!name.starts_with("LD_") && !environment.get(name))
            environment.set(name, entry.substr(name.size() + 1));
    }
}

void add_tool_variables(const ContainerSetting& setting, Environment& environment) {
    const std::string folder = setting.loader.library_folder.string() + '/';
    for (const std::string& entry : setting.tool_variables.entries()) {
        const std::size_t equals = entry.find('=');
        std::string value = entry.substr(equals + 1);
        if (value.starts_with(folder)) value.replace(0, folder.size() - 1, library_folder_inside);
        environment.set(entry.substr(0, equals), value);
    }
}

/// --no-run stops the program that the line names at once, unless that is there to start others.
const char* stop_rule_inside(const ContainerLine& line, const Invocation& process) {
    const bool is_named =
        !process.arguments.empty() && base_name(process.arguments.front()) == base_name(line.program);
    return is_named && !starts_other_programs(base_name(line.program)) ? stop_at_once : stop_behind_script;
}

Problem tool_cannot_follow(std::string_view tool) {
    return {.what = std::string{tool} + " cannot follow the program into a container",
            .cause = "valgrind runs the program itself, so it must be started inside the container",
            .remedy =
                "use --tool=perf, pprof or stat; or, with valgrind in the image, start mpiprof there:\n"
                "mpirun -np N apptainer exec IMAGE mpiprof exec --tool=" +
                std::string{tool} + " -o DIR PROGRAM"};
}

}  // namespace

void refuse_container_under(std::string_view enclosing_tool, std::span<const std::string> command) {
    if (!enclosing_tool.empty() && container_line_of(command))
        throw Error{tool_cannot_follow(enclosing_tool), exit_status::cannot_start};
}

ContainerService::ContainerService(ContainerSetting setting, Environment& environment)
    : setting_{std::move(setting)},
      copies_{setting_.run, setting_.is_spool ? std::optional{setting_.loader.rank_folder} : std::nullopt} {
    server_.emplace([this](const Request& request) { return answer(request); });
    environment.set(rank_socket_variable, server_->socket_name());
    environment.unset(container_variable);  // this mpiprof-rank may itself run in a profiled container
}

LoaderOutcome ContainerService::finish(std::optional<int> exit_code) {
    constexpr int runtime_failed = 255;
    server_.reset();
    // Otherwise the job was ended early, or the runtime or the loader has said what is wrong.
    if (awaits_entry_ && exit_code && exit_code != runtime_failed && exit_code != exit_status::not_found) {
        note_obstacle({"the image has musl or no /proc, or the program is static or started through ld.so",
                       "start a dynamically linked program directly, in an image that has glibc and /proc"});
    }
    if (copies_.failure()) warn(*copies_.failure());
    return outcome_;
}

OwnedDescriptor ContainerService::answer(const Request& request) {
    switch (request.kind) {
        case RankRequest::start_runtime: return start_runtime(request);
        case RankRequest::enter: return enter(request);
        case RankRequest::open_block: return open_block(request.word(WordTag::path));
        case RankRequest::save_object: copies_.save(request);
    }
    return {};
}

OwnedDescriptor ContainerService::start_runtime(const Request& request) {
    Invocation runtime = request.invocation();
    const std::optional<ContainerLine> line = read_container_line(runtime.arguments);
    if (!line) return {};  // a program of the user's that has the same name
    take_mpiprof_out(runtime.environment);
    if (line->image.empty()) return order_to_restart(runtime);

    line_ = line;
    if (setting_.enclosing_tool.empty()) {
        record_runtime(request, setting_.loader.rank_folder);
    } else {
        warn(tool_cannot_follow(setting_.enclosing_tool));
    }
    if (const auto obstacle = find_obstacle(*line, runtime.environment))
        return stay_outside(*obstacle, runtime);
    const std::vector<std::string> options = runtime_options(setting_, runtime.environment);
    runtime.arguments.insert(runtime.arguments.begin() + static_cast<std::ptrdiff_t>(line->options_end),
                             options.begin(), options.end());
    awaits_entry_ = true;
    // Any other process may start a container while the program goes on with its work.
    const std::optional<ProcessStatus> sender = process_status(request.sender);
    if (sender && sender->parent == getpid()) setup_start_ = Clock::now();
    return order_to_restart(runtime);
}

OwnedDescriptor ContainerService::enter(const Request& request) {
    if (!line_) return {};
    awaits_entry_ = false;
    if (const auto start = std::exchange(setup_start_, std::nullopt)) setup_ = Clock::now() - *start;
    Invocation process = request.invocation();
    Environment& environment = process.environment;
    take_mpiprof_out(environment);
    environment.set(container_variable, container_entered);

    const std::string glibc = glibc_version_of(request.file.get());
    const bool audited = setting_.plan.audit && audits_well(glibc);
    std::vector<std::string> preloads = wanted_preloads(setting_, audited);
    if (const auto obstacle = find_glibc_obstacle(request, glibc, preloads))
        return stay_outside(*obstacle, process);

    std::ranges::transform(preloads, preloads.begin(), library_inside);
    if (is_older(glibc, "2.34")) preloads.emplace_back(libdl_name);
    add_preloads(join(preloads, ":"), environment);
    if (audited) {
        add_auditor(library_inside(auditor_name), environment);
    } else {
        search_forced_folders(setting_.plan.forced, environment);
        environment.append("LD_PRELOAD", join(split_preload(request.word(WordTag::forced)), ":"));
    }
    add_user_variables(setting_.plan, environment);
    add_tool_variables(setting_, environment);
    if (setting_.plan.stop_before_main) environment.set(stop_variable, stop_rule_inside(*line_, process));
    return order_to_restart(process);
}

OwnedDescriptor ContainerService::open_block(const std::string& path) const {
    const auto names_it = [&](const std::string& entry) { return entry.ends_with('=' + path); };
    if (!path.starts_with("/proc/") || std::ranges::none_of(setting_.tool_variables.entries(), names_it))
        return {};
    return OwnedDescriptor{open(path.c_str(), O_RDWR | O_CLOEXEC)};
}

OwnedDescriptor ContainerService::stay_outside(const Obstacle& obstacle, const Invocation& plain) {
    note_obstacle(obstacle);
    return outcome_.violation ? order_to_end() : order_to_restart(plain);
}

void ContainerService::note_obstacle(const Obstacle& obstacle) {
    const std::string outside = "mpiprof cannot enter the container " + line_.value_or(ContainerLine{}).image;
    if (setting_.plan.stop_before_main) {
        outcome_.violation = {outside + ", so --no-run cannot stop its program", obstacle.cause,
                              obstacle.remedy};
    } else if (!setting_.plan.forced.empty()) {
        outcome_.violation = {outside + ", so no library can be forced there", obstacle.cause,
                              obstacle.remedy};
    } else {
        warn({outside + ": its libraries, MPI times, pauses, regions and crashes are not recorded",
              obstacle.cause +
                  "\nperf and stat still measure the program, but code in the image stays unnamed",
              obstacle.remedy +
                  "\nto name that code, copy its file into a folder, and report with --debug-dir FOLDER"});
    }
}

void ContainerService::warn(const Problem& warning) {
    if (std::ranges::count(outcome_.warnings, warning) == 0) outcome_.warnings.push_back(warning);
}

}  // namespace mpiprof
