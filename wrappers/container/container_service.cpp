#include "wrappers/container/container_service.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "wrappers/inject/runtime/freestanding/process_start.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/loader/loader_setup.hpp"
#include "wrappers/message/words.hpp"
#include "wrappers/rundir/protocol.hpp"
#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

/// Before glibc 2.34 this holds dlsym and its kin; see wrappers/inject/runtime/symbol_versions.
constexpr const char* libdl_name = "libdl.so.2";

Invocation invocation_of(const Request& request) {
    Invocation invocation{.arguments = request.words(WordTag::argument)};
    for (const std::string& entry : request.words(WordTag::variable)) {
        const std::size_t equals = entry.find('=');
        if (equals != std::string::npos)
            invocation.environment.set(entry.substr(0, equals), entry.substr(equals + 1));
    }
    return invocation;
}

/// The two answers to a process that asks how to go on.
OwnedDescriptor order_to_end() {
    return OwnedDescriptor{memfd_create("order", MFD_CLOEXEC)};
}

OwnedDescriptor order_to_restart(const Invocation& invocation) {
    std::string words;
    const auto add = [&words](WordTag tag, const std::vector<std::string>& list) {
        for (const std::string& word : list) words += static_cast<char>(tag) + word + '\0';
    };
    add(WordTag::argument, invocation.arguments);
    add(WordTag::variable, invocation.environment.entries());
    OwnedDescriptor order = order_to_end();
    if (write(order.get(), words.data(), words.size()) != std::ssize(words)) return {};
    return order;
}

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
    for (const char* name :
         {"LD_AUDIT", rank_folder_variable, container_variable, keeper_variable, forcing_variable}) {
        if (const auto value = environment.get(name))
            options.insert(options.end(), {"--env", name + ('=' + *value)});
    }
    return options;
}

/// Tells the readers of the run that some of this rank's paths are not the host's.
void record_runtime(const Request& request, const std::filesystem::path& rank_folder) {
    RecordWriter writer;
    writer.begin(rank_folder.native(), "process", request.sender);
    writer.key("image")
        .text(request.word(WordTag::program))
        .text("container")
        .key("started")
        .number(1)
        .save();
}

std::vector<std::string> wanted_preloads(const ContainerSetting& setting, bool audited) {
    std::vector<std::string> libraries{setting.loader.library_folder / runtime_name};
    if (!audited && !setting.plan.forced.empty())
        libraries.push_back(setting.loader.library_folder / dlopen_redirector_name);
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
    return {
        .what = std::string{tool} + " cannot follow the program into a container",
        .cause = "valgrind runs the program itself, so it must be started inside the container",
        .remedy =
            "use --tool=sample, perf, pprof or stat; or, with valgrind in the image, start mpiprof there:\n"
            "mpirun -np N apptainer exec IMAGE mpiprof exec --tool=" +
            std::string{tool} + " -o DIR PROGRAM"};
}

}  // namespace

void refuse_container_under(std::string_view enclosing_tool, std::span<const std::string> command) {
    if (!enclosing_tool.empty() && container_line_of(command))
        throw Error{tool_cannot_follow(enclosing_tool), exit_status::cannot_start};
}

ContainerService::ContainerService(ContainerSetting setting)
    : setting_{std::move(setting)},
      copies_{setting_.run,
              setting_.is_node_local ? std::optional{setting_.loader.rank_folder} : std::nullopt} {}

OwnedDescriptor ContainerService::answer(const Request& request) {
    if (request.kind == RankRequest::start_runtime) return start_runtime(request);
    if (request.kind == RankRequest::enter) return enter(request);
    if (request.kind == RankRequest::save_object) copies_.save(request);
    return {};
}

void ContainerService::finish(const ProgramEnd& /*program*/, RankEnd& end) {
    constexpr int runtime_failed = 255;
    // Otherwise the job was ended early, or the runtime or the loader has said what is wrong.
    if (awaits_entry_ && !end.stop_signal && end.exit_code && end.exit_code != runtime_failed &&
        end.exit_code != exit_status::not_found) {
        note_obstacle({"the image has musl or no /proc, or the program is static or started through ld.so",
                       "start a dynamically linked program directly, in an image that has glibc and /proc"});
    }
    if (const std::optional<Problem>& failure = copies_.failure()) outcome_.warnings.push_back(*failure);
    for (const Problem& warning : outcome_.warnings) add_warning(end, warning);
    if (outcome_.violation) end.failure = outcome_.violation;

    // The program was not running yet, and reports would take that time for computing.
    const std::int64_t setup_ns = std::min(std::chrono::nanoseconds{setup_}.count(), end.wall_ns - 1);
    end.wall_ns -= setup_ns;
    if (end.unpaused && !setting_.starts_paused) end.unpaused->wall_ns -= setup_ns;
}

OwnedDescriptor ContainerService::start_runtime(const Request& request) {
    Invocation runtime = invocation_of(request);
    const std::optional<ContainerLine> line = read_container_line(runtime.arguments);
    if (!line) return {};  // a program of the user's that has the same name
    take_mpiprof_out(runtime.environment);
    if (line->image.empty()) return order_to_restart(runtime);

    line_ = line;
    if (setting_.enclosing_tool.empty()) {
        record_runtime(request, setting_.loader.rank_folder);
    } else {
        outcome_.warnings.push_back(tool_cannot_follow(setting_.enclosing_tool));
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
    Invocation process = invocation_of(request);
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

OwnedDescriptor ContainerService::stay_outside(const Obstacle& obstacle, const Invocation& plain) {
    note_obstacle(obstacle);
    return outcome_.violation ? order_to_end() : order_to_restart(plain);
}

void ContainerService::note_obstacle(const Obstacle& obstacle) {
    const std::string outside =
        "mpiprof cannot follow the program into the container " + line_.value_or(ContainerLine{}).image;
    if (setting_.plan.stop_before_main) {
        outcome_.violation = {outside + ", so --no-run cannot stop its program", obstacle.cause,
                              obstacle.remedy};
    } else if (!setting_.plan.forced.empty()) {
        outcome_.violation = {outside + ", so no library can be forced there", obstacle.cause,
                              obstacle.remedy};
    } else {
        outcome_.warnings.push_back(
            {outside + ": its libraries, MPI times, pauses, regions and crashes are not recorded",
             obstacle.cause +
                 "\n--tool=perf and stat still measure the program, but code in the image stays unnamed",
             obstacle.remedy +
                 "\nto name that code, copy its file into a folder, and report with --debug-dir FOLDER"});
    }
}

}  // namespace mpiprof
