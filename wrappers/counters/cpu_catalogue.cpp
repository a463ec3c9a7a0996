#include "wrappers/counters/cpu_catalogue.hpp"

#ifdef MPIPROF_HAS_LIBPFM

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include <cstdlib>
#include <memory>

#include "wrappers/system/processes.hpp"

namespace mpiprof {
namespace {

#define MPIPROF_PFM_FUNCTION(name) \
    decltype(&pfm_##name) name = reinterpret_cast<decltype(&pfm_##name)>(find("pfm_" #name))

/// It stays loaded: the names that it hands out point into it.
class Libpfm {
    std::string file_ = own_library_folder() / "libmpiprof-pfm.so";
    void* handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* find(const char* name) const { return handle_ != nullptr ? dlsym(handle_, name) : nullptr; }

public:
    MPIPROF_PFM_FUNCTION(initialize);
    MPIPROF_PFM_FUNCTION(strerror);
    MPIPROF_PFM_FUNCTION(find_event);
    MPIPROF_PFM_FUNCTION(get_pmu_info);
    MPIPROF_PFM_FUNCTION(get_event_info);
    MPIPROF_PFM_FUNCTION(get_event_next);
    MPIPROF_PFM_FUNCTION(get_event_attr_info);
    MPIPROF_PFM_FUNCTION(get_os_event_encoding);
    const bool works = initialize != nullptr && initialize() == PFM_SUCCESS;

    const std::string& file() const { return file_; }
};

#undef MPIPROF_PFM_FUNCTION

const Libpfm& libpfm() {
    static const Libpfm library;
    return library;
}

std::string text_or_empty(const char* text) {
    return text != nullptr ? text : "";
}

std::vector<pfm_pmu_info_t> hardware_pmus() {
    std::vector<pfm_pmu_info_t> pmus;
    for (int id = PFM_PMU_NONE; libpfm().works && id < PFM_PMU_MAX; ++id) {
        pfm_pmu_info_t pmu{};
        if (libpfm().get_pmu_info(static_cast<pfm_pmu_t>(id), &pmu) != PFM_SUCCESS) continue;
        if (pmu.type != PFM_PMU_TYPE_OS_GENERIC) pmus.push_back(pmu);
    }
    return pmus;
}

std::optional<CpuEvent> event_at(int index) {
    pfm_event_info_t info{};
    pfm_pmu_info_t pmu{};
    if (libpfm().get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS) return std::nullopt;
    libpfm().get_pmu_info(info.pmu, &pmu);
    CpuEvent event{text_or_empty(pmu.name), info.name, text_or_empty(info.desc)};
    const bool codes_are_bit_numbers = event.pmu.starts_with("netburst");
    for (int i = 0; i < info.nattrs; ++i) {
        pfm_event_attr_info_t mask{};
        if (libpfm().get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS) continue;
        if (mask.type != PFM_ATTR_UMASK || mask.equiv != nullptr) continue;
        event.masks.push_back({mask.name, text_or_empty(mask.desc),
                               codes_are_bit_numbers ? std::uint64_t{1} << mask.code : mask.code,
                               mask.is_dfl != 0});
    }
    return event;
}

}  // namespace

std::optional<Problem> find_missing_catalogue() {
    if (libpfm().works) return std::nullopt;
    return Problem{
        .what = "the CPU's own event names are not known, since " + libpfm().file() + " does not load",
        .remedy = "install lib/mpiprof beside bin on every host"};
}

void admit_absent_pmus() {
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
}

std::vector<Pmu> known_pmus() {
    std::vector<Pmu> pmus;
    for (const pfm_pmu_info_t& pmu : hardware_pmus())
        pmus.push_back(
            {pmu.name, text_or_empty(pmu.desc), pmu.is_present != 0, pmu.type == PFM_PMU_TYPE_CORE});
    return pmus;
}

std::vector<CpuEvent> events_of_pmu(const std::string& pmu) {
    std::vector<CpuEvent> events;
    for (const pfm_pmu_info_t& info : hardware_pmus()) {
        if (info.name != pmu) continue;
        for (int index = info.first_event; index >= 0; index = libpfm().get_event_next(index)) {
            if (auto event = event_at(index)) events.push_back(std::move(*event));
        }
    }
    return events;
}

std::optional<CpuEvent> find_cpu_event(const std::string& name) {
    const int index = libpfm().works ? libpfm().find_event(name.c_str()) : -1;
    return index >= 0 ? event_at(index) : std::nullopt;
}

CpuEncoding encode_cpu_event(const std::string& spec) {
    if (!libpfm().works) return {};
    perf_event_attr attributes{};
    char* text = nullptr;
    pfm_perf_encode_arg_t request{.attr = &attributes, .fstr = &text, .size = sizeof request};
    const int status =
        libpfm().get_os_event_encoding(spec.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    const std::unique_ptr<char, void (*)(void*)> owned_text{text, std::free};
    if (status != PFM_SUCCESS) return {.text = libpfm().strerror(status)};
    return {CounterCode{attributes.type, attributes.config, attributes.config1, attributes.config2,
                        attributes.exclude_user != 0, attributes.exclude_kernel != 0},
            text_or_empty(text)};
}

}  // namespace mpiprof

#else

namespace mpiprof {

std::optional<Problem> find_missing_catalogue() {
    return Problem{.what = "the CPU's own event names are not known, since mpiprof was built without libpfm4",
                   .remedy = "install libpfm4-dev or libpfm-devel, and build mpiprof again"};
}

void admit_absent_pmus() {}

std::vector<Pmu> known_pmus() {
    return {};
}

std::vector<CpuEvent> events_of_pmu(const std::string& /*pmu*/) {
    return {};
}

std::optional<CpuEvent> find_cpu_event(const std::string& /*name*/) {
    return std::nullopt;
}

CpuEncoding encode_cpu_event(const std::string& /*spec*/) {
    return {};
}

}  // namespace mpiprof

#endif
