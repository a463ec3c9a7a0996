#include "resolver/debuginfo/sources/debuginfod.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <mutex>

#include "resolver/debuginfo/identity.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

/// libdebuginfod is optional: it brings in curl and its TLS libraries, which many clusters lack.
struct ClientLibrary {
    void* handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);

    template <class Function>
    Function* load(const char* name) const {
        return handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
    }

    decltype(&debuginfod_begin) begin = load<decltype(debuginfod_begin)>("debuginfod_begin");
    decltype(&debuginfod_end) end = load<decltype(debuginfod_end)>("debuginfod_end");
    decltype(&debuginfod_set_progressfn) set_progress =
        load<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn");
    decltype(&debuginfod_find_debuginfo) find_debuginfo =
        load<decltype(debuginfod_find_debuginfo)>("debuginfod_find_debuginfo");
    decltype(&debuginfod_find_executable) find_executable =
        load<decltype(debuginfod_find_executable)>("debuginfod_find_executable");
};

struct Download {
    Progress* progress = nullptr;
    std::string activity;
};

/// The client reports on the thread that asked it.
thread_local Download current_download;

int show_download(debuginfod_client* /*client*/, long done, long total) {
    current_download.progress->update(current_download.activity,
                                      static_cast<std::uint64_t>(std::max(done, 0L)),
                                      static_cast<std::uint64_t>(std::max(total, 0L)));
    return 0;
}

}  // namespace

/// The client takes its settings only from the environment. The user's own value wins.
class EnvironmentDefault {
public:
    EnvironmentDefault(const char* name, const char* value) : name_{std::getenv(name) ? nullptr : name} {
        if (name_ != nullptr) setenv(name_, value, 0);
    }
    EnvironmentDefault(const EnvironmentDefault&) = delete;
    EnvironmentDefault& operator=(const EnvironmentDefault&) = delete;
    ~EnvironmentDefault() {
        if (name_ != nullptr) unsetenv(name_);
    }

private:
    const char* name_;
};

struct DebuginfodServers::State {
    std::string urls;
    Progress& progress;
    // The client's own defaults would wait three times 90 seconds for a node without network.
    EnvironmentDefault timeout{"DEBUGINFOD_TIMEOUT", "10"};
    EnvironmentDefault retries{"DEBUGINFOD_RETRY_LIMIT", "0"};
    std::mutex mutex;
    std::optional<Problem> outage;

    /// Returns an errno value, and the file's place in the cache where that is 0.
    std::pair<int, std::string> download(const std::string& build_id, Artifact artifact) {
        static const ClientLibrary library;
        if (library.begin == nullptr) return {ELIBACC, ""};
        const std::unique_ptr<debuginfod_client, decltype(library.end)> client{library.begin(), library.end};
        if (!client) return {ENOMEM, ""};
        library.set_progress(client.get(), show_download);

        const auto find = artifact == Artifact::debuginfo ? library.find_debuginfo : library.find_executable;
        char* path = nullptr;
        const int descriptor =
            find(client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
        if (descriptor < 0) return {-descriptor, ""};
        close(descriptor);
        const std::unique_ptr<char, decltype(&std::free)> owned{path, &std::free};
        return {0, path};
    }

    void note_outage(int error) {
        const std::lock_guard lock{mutex};
        if (outage) return;
        if (error == ELIBACC) {
            outage = {
                .what = "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded",
                .remedy = "install elfutils' debuginfod client, or give the debug package with --package"};
        } else {
            outage = {.what = "no debug files from " + urls + ": " + system_message(error),
                      .remedy =
                          "run the report where the server can be reached; DEBUGINFOD_TIMEOUT=60 waits "
                          "longer, and DEBUGINFOD_URLS= asks no server"};
        }
    }
};

DebuginfodServers::DebuginfodServers(std::unique_ptr<State> state) : state_{std::move(state)} {}

DebuginfodServers::~DebuginfodServers() = default;

std::unique_ptr<DebuginfodServers> DebuginfodServers::from_environment(Progress& progress) {
    const char* const urls = std::getenv("DEBUGINFOD_URLS");
    if (urls == nullptr || std::string_view{urls}.find_first_not_of(' ') == std::string_view::npos)
        return nullptr;
    return std::unique_ptr<DebuginfodServers>{
        new DebuginfodServers{std::unique_ptr<State>{new State{urls, progress}}}};
}

Leads DebuginfodServers::fetch(const Wanted& wanted, Artifact artifact) {
    const bool is_debuginfo = artifact == Artifact::debuginfo;
    current_download = {&state_->progress,
                        "debuginfod: downloading for " + std::string{base_name(wanted.module.path)}};

    Leads leads;
    for (const std::string& id : build_id_spellings(wanted.build_id)) {
        Lead lead{.path = state_->urls, .found_by = by_debuginfod, .failure = "no answer"};
        if (outage()) return {lead};

        const auto [error, path] = state_->download(id, artifact);
        if (error == 0) return {{path, by_debuginfod}};
        if (error == ENOENT) {
            lead.failure =
                is_debuginfo ? "it has no debug file of this build-id" : "it has no code of this build-id";
        } else if (error == EFBIG) {
            lead.failure = "the file is larger than DEBUGINFOD_MAXSIZE";
        } else {
            state_->note_outage(error);
        }
        leads = {lead};
    }
    return leads;
}

std::optional<Problem> DebuginfodServers::outage() const {
    const std::lock_guard lock{state_->mutex};
    return state_->outage;
}

}  // namespace mpiprof
