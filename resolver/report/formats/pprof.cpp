// The chosen ranks as a profile.proto, which google/pprof and many other viewers read.
#include <libdeflate.h>

#include <algorithm>
#include <map>
#include <memory>
#include <unordered_map>

#include "resolver/report/report.hpp"
#include "resolver/report/wording.hpp"
#include "wrappers/message/words.hpp"

namespace mpiprof {
namespace {

// The field numbers of profile.proto, a namespace for each message.
// clang-format off
namespace of_profile { enum : unsigned { sample_type = 1, sample, mapping, location, function, string_table, default_sample_type = 14 }; }
namespace of_value_type { enum : unsigned { type = 1, unit }; }
namespace of_sample { enum : unsigned { location_id = 1, value, label }; }
namespace of_label { enum : unsigned { key = 1, text }; }
namespace of_mapping { enum : unsigned { id = 1, limit = 3, file = 5, build_id, has_functions, has_files, has_lines, has_inlines }; }
namespace of_location { enum : unsigned { id = 1, mapping_id, address, line }; }
namespace of_line { enum : unsigned { function_id = 1, line }; }
namespace of_function { enum : unsigned { id = 1, name, file = 4, start_line }; }
// clang-format on

/// Writes the two wire types of Protocol Buffers that profile.proto uses: integers and byte strings.
class ProtoMessage {
public:
    ProtoMessage& number(unsigned field, std::uint64_t value) {
        if (value == 0) return *this;  // the default
        append_varint(field << 3 | varint_type);
        append_varint(value);
        return *this;
    }

    ProtoMessage& text(unsigned field, std::string_view value) {
        append_varint(field << 3 | sized_type);
        append_varint(value.size());
        bytes_ += value;
        return *this;
    }

    ProtoMessage& message(unsigned field, const ProtoMessage& value) { return text(field, value.bytes_); }

    ProtoMessage& numbers(unsigned field, std::span<const std::uint64_t> values) {
        ProtoMessage packed;
        for (const std::uint64_t value : values) packed.append_varint(value);
        return message(field, packed);
    }

    std::string_view bytes() const { return bytes_; }

private:
    static constexpr unsigned varint_type = 0;
    static constexpr unsigned sized_type = 2;

    void append_varint(std::uint64_t value) {
        for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80U);
        bytes_ += static_cast<char>(value);
    }

    std::string bytes_;
};

std::string gzipped(std::string_view data) {
    constexpr int level = 6;
    const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor{
        libdeflate_alloc_compressor(level), &libdeflate_free_compressor};
    if (!compressor) throw std::bad_alloc{};
    std::string packed(libdeflate_gzip_compress_bound(compressor.get(), data.size()), '\0');
    packed.resize(
        libdeflate_gzip_compress(compressor.get(), data.data(), data.size(), packed.data(), packed.size()));
    return packed;
}

/// Writes each string, function and location when a sample first needs it: the format allows any order.
class PprofWriter {
public:
    PprofWriter(const Profile& profile, const Symbols& symbols, const std::optional<std::string>& shown)
        : profile_{profile}, symbols_{symbols}, mapping_limits_{profile.modules.size()} {
        string_id("");
        for (const Metric& metric : profile.metrics) {
            const std::uint64_t type = string_id(metric.name);
            const std::uint64_t unit = string_id(metric.unit == "ns" ? "nanoseconds" : "count");
            out_.message(of_profile::sample_type,
                         ProtoMessage{}.number(of_value_type::type, type).number(of_value_type::unit, unit));
        }
        if (!profile.metrics.empty()) {
            out_.number(of_profile::default_sample_type,
                        string_id(shown.value_or(profile.metrics.begin()->name)));
        }
    }

    void add_rank(RankId rank) {
        for (const Stream& stream : profile_.costs.get(rank)) {
            std::map<StackId, std::vector<std::uint64_t>> values;
            for (const StackCost& cost : stream.stacks) {
                auto& row = values.try_emplace(cost.stack, profile_.metrics.size()).first->second;
                row[cost.metric.index] += static_cast<std::uint64_t>(cost.cost);
            }
            for (const auto& [stack, row] : values) {
                ProtoMessage sample;
                sample.numbers(of_sample::location_id, location_ids(stack)).numbers(of_sample::value, row);
                // As text, because readers take the number 0 for no label.
                add_label(sample, "rank", std::to_string(profile_.ranks[rank].number));
                add_label(sample, "host", profile_.ranks[rank].host);
                add_label(sample, "thread", stream.tid != 0 ? std::to_string(stream.tid) : "");
                out_.message(of_profile::sample, sample);
            }
        }
    }

    std::string finish() && {
        std::vector<ModuleId> modules;
        for (const ModuleId module : profile_.modules.ids()) {
            if (mapping_limits_[module] != 0) modules.push_back(module);
        }
        // pprof takes the first mapping for the program.
        std::stable_partition(modules.begin(), modules.end(), [&](ModuleId id) {
            const Module& module = profile_.modules[id];
            return module.kind == ModuleKind::file && base_name(module.path).find(".so") == std::string::npos;
        });
        for (const ModuleId module : modules) add_mapping(module);
        return gzipped(out_.bytes());
    }

private:
    std::uint64_t string_id(const std::string& text) {
        const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
        if (is_new) out_.text(of_profile::string_table, text);
        return entry->second;
    }

    void add_label(ProtoMessage& sample, const std::string& key, const std::string& text) {
        if (text.empty()) return;
        const std::uint64_t key_id = string_id(key);
        sample.message(of_sample::label,
                       ProtoMessage{}.number(of_label::key, key_id).number(of_label::text, string_id(text)));
    }

    /// A line has no file of its own there, so a function is written once for each file that it has code in.
    std::uint64_t function_id(const Frame& frame) {
        const auto [entry, is_new] =
            functions_.try_emplace({frame.function, frame.file}, functions_.size() + 1);
        if (is_new) {
            const bool is_cut = !frame.function;
            ProtoMessage function;
            function.number(of_function::id, entry->second);
            function.number(of_function::name,
                            string_id(is_cut ? "[cut stack]" : marked_name(symbols_, frame.function)));
            function.number(of_function::file, string_id(source_path(symbols_, frame.file)));
            if (!is_cut && symbols_.functions[frame.function].file == frame.file) {
                function.number(of_function::start_line, symbols_.functions[frame.function].line);
            }
            out_.message(of_profile::function, function);
        }
        return entry->second;
    }

    void add_line(ProtoMessage& location, const Frame& frame) {
        location.message(of_location::line, ProtoMessage{}
                                                .number(of_line::function_id, function_id(frame))
                                                .number(of_line::line, frame.line));
    }

    std::uint64_t location_id(LocationId id) {
        const auto [entry, is_new] = locations_.try_emplace(id.index, locations_.size() + 1);
        if (!is_new) return entry->second;
        ProtoMessage location;
        location.number(of_location::id, entry->second);
        if (id) {
            const ModuleId module = profile_.locations[id].module;
            const std::uint64_t address = value(symbols_.locations[id].address.value_or(ElfAddress{}));
            mapping_limits_[module] = std::max(mapping_limits_[module], address + 1);
            location.number(of_location::mapping_id, module.index + 1).number(of_location::address, address);
            for (const Frame& frame : symbols_.locations[id].frames) add_line(location, frame);
        } else {
            add_line(location, {});
        }
        out_.message(of_profile::location, location);
        return entry->second;
    }

    /// Innermost first.
    std::vector<std::uint64_t> location_ids(StackId stack) {
        std::vector<std::uint64_t> ids;
        for (; stack; stack = profile_.stacks[stack].caller)
            ids.push_back(location_id(profile_.stacks[stack].location));
        return ids;
    }

    /// It claims all names, or pprof would look for the missing ones in whatever file is at the path.
    void add_mapping(ModuleId id) {
        ProtoMessage mapping;
        mapping.number(of_mapping::id, id.index + 1).number(of_mapping::limit, mapping_limits_[id]);
        mapping.number(of_mapping::file, string_id(profile_.modules[id].path));
        mapping.number(of_mapping::build_id, string_id(profile_.modules[id].build_id));
        for (const unsigned claim : {of_mapping::has_functions, of_mapping::has_files, of_mapping::has_lines,
                                     of_mapping::has_inlines}) {
            mapping.number(claim, 1);
        }
        out_.message(of_profile::mapping, mapping);
    }

    const Profile& profile_;
    const Symbols& symbols_;
    ProtoMessage out_;
    std::unordered_map<std::string, std::uint64_t> strings_;
    std::map<std::pair<FunctionId, SourceFileId>, std::uint64_t> functions_;
    std::unordered_map<std::uint32_t, std::uint64_t> locations_;
    Table<Module, std::uint64_t> mapping_limits_;  ///< above the highest address; 0 where no sample needs it
};

}  // namespace

std::string pprof_profile(const Profile& profile, const Symbols& symbols, std::span<const RankId> ranks,
                          const std::optional<std::string>& shown) {
    PprofWriter writer{profile, symbols, shown};
    for (const RankId rank : ranks) writer.add_rank(rank);
    return std::move(writer).finish();
}

std::string pprof_report(Report& report, const OutputOptions& /*options*/) {
    return pprof_profile(*report.profile, *report.symbols, report.ranks, report.view.metric);
}

}  // namespace mpiprof
