// What each variant of a loop makes of each of its instructions. All variants keep what the branches depend
// on, so that they make the same iterations. One that would have to remove some of that is not valid.
#pragma once

#include <span>
#include <string>

#include "resolver/code/loop_flow.hpp"
#include "resolver/elf/elf_file.hpp"
#include "resolver/patch/code_writer.hpp"

namespace mpiprof {

/// A member of the loop's LoopData, by its offset there.
CodeWriter::Label in_loop_data(CodeWriter& code, std::size_t offset);

/// How a loop gets to run with its data in the cache.
enum class CacheMethod {
    repeating,     ///< a few iterations, again and again; that keeps the data and its alignment
    fixed_places,  ///< for a stride whose lines would evict each other even then
    prefetching,   ///< where the data steers the loop, or leads to the next data
};

class LoopVariants {
public:
    LoopVariants(const ElfFile& file, std::span<const ListedInstruction> body, const LoopFlow& flow);

    bool calls() const { return calls_; }
    CacheMethod cache_method() const { return cache_method_; }

    /// See LoopHead.
    std::uint32_t cached_iterations() const;

    /// Nothing for a valid one. The text is for the user, and empty where the loop has no use for the
    /// variant.
    std::optional<std::string> why_missing(LoopVariant variant) const;

    /// Once, before the first iteration.
    void add_start(CodeWriter& code, LoopVariant variant) const;

    /// At the start of each iteration.
    void add_header(CodeWriter& code, LoopVariant variant) const;

    /// For an instruction that is no branch.
    void add_instruction(CodeWriter& code, LoopVariant variant, std::size_t index) const;

private:
    template <class Test>
    bool any_instruction(const Test& test) const {
        for (std::size_t index = 0; index < body_.size(); ++index) {
            if (test(index)) return true;
        }
        return false;
    }

    Bytes bytes_of(std::size_t index) const { return file_.bytes_at(body_[index].range); }
    const Dataflow& dataflow(std::size_t index) const { return *body_[index].dataflow; }
    Operation operation(std::size_t index) const { return body_[index].operation.value_or(Operation{}); }
    CacheMethod choose_cache_method() const;
    bool moves(std::size_t index) const;
    bool divides(std::size_t index) const;
    bool is_only_arithmetic(std::size_t index) const;
    bool is_repeated(std::size_t index) const;
    std::optional<std::string> why_not_prefetched() const;

    void add_code(CodeWriter& code, const std::optional<std::string>& instruction, std::size_t index) const;
    void add_unchanged(CodeWriter& code, std::size_t index) const;
    void add_definitions(CodeWriter& code, RegisterSet registers) const;
    void add_trace(CodeWriter& code, std::size_t index) const;
    void add_for_cache(CodeWriter& code, LoopVariant variant, std::size_t index) const;
    void add_at_fixed_place(CodeWriter& code, std::size_t index) const;
    void add_without_memory(CodeWriter& code, std::size_t index) const;

    const ElfFile& file_;
    std::span<const ListedInstruction> body_;
    const LoopFlow& flow_;
    bool calls_;
    bool has_avx_;
    CacheMethod cache_method_;
    std::optional<Register> source_;  ///< a vector register that the loop never writes
};

}  // namespace mpiprof
