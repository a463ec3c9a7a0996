#include "resolver/patch/planner.hpp"

#include "resolver/debuginfo/identity.hpp"
#include "resolver/symbols/object_file.hpp"
#include "wrappers/message/numbers.hpp"

namespace mpiprof {

SymbolSearch search_for(const PatchWishes& wishes) {
    return {.debug_dirs = wishes.debug_dirs,
            .packages = wishes.packages,
            .match_with = wishes.match_with,
            .match = wishes.match};
}

std::string build_mark_of(const ElfFile& file) {
    constexpr std::size_t digits = 16;
    return file.build_id().empty() ? format_hex(hash_code(file)).substr(2)
                                   : file.build_id().substr(0, digits);
}

ModulePlan plan_patches(const std::string& path, const PatchWishes& wishes, ModuleStore& modules) {
    try {
        const std::shared_ptr<const ElfFile> file = ElfFile::open(path);
        ModulePlan plan{build_mark_of(*file), path};
        if (!wishes.probes.empty()) {
            ModuleFiles files = modules.files(module_of_file(path), Reach::local);
            files.code = file;
            plan_probes(plan, wishes, files, modules.search());
        }
        for (const WishedLoop& loop : wishes.loops) {
            if (loop.mark == plan.mark) plan.loops.push_back(plan_loop(loop, *file));
        }
        return plan;
    } catch (const Error&) {
        return {.path = path};
    } catch (const MalformedInput&) {
        return {.path = path};
    }
}

int serve_plans(int socket) {
    std::optional<ModuleStore> modules;
    while (const std::optional<Record> question = receive_record(socket)) {
        const PatchWishes wishes = read_wishes(*question);
        if (!modules) modules.emplace(search_for(wishes));
        Record answer;
        add_plan(answer, plan_patches(question->text("path"), wishes, *modules));
        if (!send_record(socket, std::move(answer))) return 1;
    }
    return 0;
}

}  // namespace mpiprof
