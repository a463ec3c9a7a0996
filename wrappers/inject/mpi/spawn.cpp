// The launcher starts the children of MPI_Comm_spawn, so they inherit nothing from their parent. Here each
// command gets mpiprof-rank in front, as the first ranks' did. wrappers/rank/spawned.hpp has the other side.
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "wrappers/inject/mpi/calls.hpp"
#include "wrappers/inject/mpi/running_mpi.hpp"
#include "wrappers/inject/runtime/freestanding/record_writer.hpp"
#include "wrappers/inject/runtime/runtime.hpp"
#include "wrappers/rundir/protocol.hpp"

namespace mpiprof {
namespace {

// These outlast a clearenv. They are not copied, since malloc is not ready yet. A zero byte follows each.
constinit std::string_view child_plan;
constinit std::string_view rank_program;
constinit bool forces_libraries = false;
constinit std::array<char, PATH_MAX> first_directory{};
constinit std::atomic<unsigned long> next_child{0};

/// Memory that lasts as long as one call.
class Scratch {
public:
    Scratch() = default;
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        while (last_ != nullptr) std::free(std::exchange(last_, static_cast<void**>(*last_)));
    }

    /// Filled with zeros. MPI needs far more memory for the call than this, so a failure is fatal anyway.
    template <class Item>
    Item* array(std::size_t count) {
        auto** const block = static_cast<void**>(std::calloc(1, sizeof(void*) + count * sizeof(Item)));
        if (block == nullptr) std::abort();
        *block = std::exchange(last_, block);
        return static_cast<Item*>(static_cast<void*>(block + 1));
    }

    const char* copy(std::string_view text) {
        return static_cast<char*>(std::memcpy(array<char>(text.size() + 1), text.data(), text.size()));
    }

private:
    void** last_ = nullptr;
};

/// The arguments of either function, as those of MPI_Comm_spawn_multiple.
struct SpawnRequest {
    std::size_t count;
    const char* const* commands;
    const char* const* const* arguments;  ///< null for none, and so may each be
    const int* sizes;
    Word infos;
    int root;
    Word communicator;
    Word children;  ///< where the call leaves the intercommunicator

    /// Words are little-endian, so an int or a handle in one is also an array of one.
    static SpawnRequest of(const Call& call) {
        const auto& words = call.arguments;
        const bool is_single = call.function == MpiFunction::Comm_spawn;
        const auto array = [&](std::size_t index) {
            return is_single ? reinterpret_cast<Word>(&words[index]) : words[index + 1];
        };
        const std::size_t rest = is_single ? 4 : 5;
        return {.count = is_single ? 1 : static_cast<std::size_t>(std::max(call.integer(0), 0)),
                .commands = reinterpret_cast<const char* const*>(array(0)),
                .arguments = reinterpret_cast<const char* const* const*>(array(1)),
                .sizes = reinterpret_cast<const int*>(array(2)),
                .infos = array(3),
                .root = call.integer(rest),
                .communicator = words[rest + 1],
                .children = words[rest + 2]};
    }
};

/// The name under which mpiprof-rank will find the command, or null where this host does not have it.
/// Such a command is left to MPI, which may find it elsewhere, or owes the program an error.
const char* locate_command(const char* command, Word info, const RunningMpi& mpi, Scratch& scratch) {
    const PathText directory = mpi.info_value(info, "wdir");
    const auto exists_in = [&](std::string_view folder, std::string_view file) {
        PathText path;
        if (!file.starts_with('/')) path.add(folder).add("/");
        struct stat status {};
        system_call(SYS_newfstatat, AT_FDCWD, path.add(file).c_str(), &status, 0);
        return S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
    };
    // Open MPI starts children where their parent is now, and MPICH where it was started.
    const auto exists = [&](std::string_view file) {
        if (!directory.view().empty()) return exists_in(directory.view(), file);
        return exists_in(".", file) || exists_in(first_directory.data(), file);
    };
    const auto search = [&](std::string_view folders) -> const char* {
        while (!folders.empty()) {
            const PathText file = PathText{}.add(take_until(folders, ":")).add("/").add(command);
            if (exists(file.view())) return scratch.copy(file.view());
        }
        return nullptr;
    };
    if (std::strchr(command, '/') != nullptr) return exists(command) ? command : nullptr;
    if (const char* file = search(mpi.info_value(info, "path").view())) return file;
    const char* const path = std::getenv("PATH");
    return path != nullptr && search(path) != nullptr ? command : search(".");
}

class Spawn {
public:
    Spawn(const Call& call, const RunningMpi& mpi)
        : call_{call}, mpi_{mpi}, request_{SpawnRequest::of(call)} {}

    Word run() {
        // Only the root's commands count, and those of the others may be garbage.
        if (mpi_.rank_in(request_.communicator) != request_.root || !has_commands()) return call_.run();
        record_.begin(rank_link().folder.view(), "spawn");
        const std::optional<Call> wrapped = wrapped_call();
        const Word result = wrapped.value_or(call_).run();
        if (static_cast<int>(result) == 0) note_children(wrapped.has_value());
        return result;
    }

private:
    bool has_commands() const {
        return request_.count != 0 && request_.commands != nullptr && request_.sizes != nullptr &&
               request_.infos != 0 &&
               std::count(request_.commands, request_.commands + request_.count, nullptr) == 0;
    }

    unsigned long asked_size() const {
        unsigned long size = 0;
        for (const int more : std::span{request_.sizes, request_.count}) size += static_cast<unsigned>(more);
        return size;
    }

    /// The plan travels in the record, since MPICH allows a whole request only 1,024 bytes.
    std::optional<Call> wrapped_call() {
        if (child_plan.empty() || rank_program.empty() || !mpi_.knows_handles()) return std::nullopt;
        auto** const commands = scratch_.array<const char*>(request_.count);
        for (std::size_t i = 0; i < request_.count; ++i) {
            commands[i] =
                locate_command(request_.commands[i], mpi_.handle_at(request_.infos, i), mpi_, scratch_);
            if (commands[i] == nullptr) return std::nullopt;
        }
        first_child_ = next_child.fetch_add(asked_size());
        auto** const arguments = scratch_.array<const char**>(request_.count);
        for (std::size_t i = 0; i < request_.count; ++i) {
            arguments[i] = wrapper_arguments(std::exchange(commands[i], rank_program.data()),
                                             request_.arguments != nullptr ? request_.arguments[i] : nullptr);
        }
        if (access(record_.path(), F_OK) != 0) record_.key("plan").text(child_plan).save();

        Call wrapped = call_;
        if (call_.function == MpiFunction::Comm_spawn) {
            wrapped.arguments[0] = reinterpret_cast<Word>(commands[0]);
            wrapped.arguments[1] = reinterpret_cast<Word>(arguments[0]);
        } else {
            wrapped.arguments[1] = reinterpret_cast<Word>(commands);
            wrapped.arguments[2] = reinterpret_cast<Word>(arguments);
        }
        return wrapped;
    }

    const char** wrapper_arguments(const char* command, const char* const* own) {
        const std::array ours{spawned_word, record_.path(),
                              scratch_.copy(FixedText<24>{}.add_number(first_child_).view()), command};
        std::size_t count = 0;
        while (own != nullptr && own[count] != nullptr) ++count;
        auto** const all = scratch_.array<const char*>(ours.size() + count + 1);
        std::copy_n(own, count, std::ranges::copy(ours, all).out);
        return all;
    }

    /// The call returns when the children have started MPI, long after they have made their folders.
    static bool has_folder(unsigned long number) {
        PathText folder;
        folder.add(rank_link().folder.view())
            .add("/../../")
            .add_number(number / ranks_per_folder)
            .add("/")
            .add_number(number);
        return access(folder.c_str(), F_OK) == 0;
    }

    void note_children(bool wrapped) const {
        if (!mpi_.knows_handles()) return note_unreached(asked_size(), "unknown-mpi");
        const auto size = static_cast<unsigned>(mpi_.remote_size(mpi_.handle_at(request_.children, 0)));
        if (!wrapped) return note_unreached(size, child_plan.empty() ? "no-plan" : "not-found");
        unsigned long unseen = 0;
        for (unsigned child = 0; child < size; ++child) unseen += has_folder(first_child_ + child) ? 0U : 1U;
        if (unseen != 0) note_unreached(unseen, "not-shared");
    }

    void note_unreached(unsigned long count, std::string_view reason) const {
        record_.key("unreached")
            .text(request_.commands[0])
            .number(static_cast<std::int64_t>(count))
            .text(reason)
            .save();
        if (!child_plan.empty() && forces_libraries) exit_process(violation_status);
    }

    const Call& call_;
    const RunningMpi& mpi_;
    const SpawnRequest request_;
    Scratch scratch_;
    RecordWriter& record_ = *scratch_.array<RecordWriter>(1);
    unsigned long first_child_ = 0;
};

}  // namespace

void prepare_spawning() {
    const ProcessStart& start = process_start();
    child_plan = start.variable(spawn_plan_variable);
    rank_program = start.variable(spawn_program_variable);
    forces_libraries = !start.variable(forcing_variable).empty();
    next_child = value_of_digits(start.variable(spawn_first_variable));
    system_call(SYS_getcwd, first_directory.data(), first_directory.size());
}

Word spawn_children(const Call& call) {
    // A binding or a tool passes the call on to the C function of MPI itself, and it comes here again.
    const auto mpi = call.detour.is_c ? RunningMpi::containing(call.detour.target) : std::nullopt;
    return mpi ? Spawn{call, *mpi}.run() : call.run();
}

}  // namespace mpiprof
