// The bulk of what the ranks measured is kept packed: their costs, tallies and series. Of a large job, most
// of it lies in a temporary file, so that the memory of a report grows little with the number of ranks.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace mpiprof {

class StoredBytes {
public:
    StoredBytes() = default;

    /// Sets the bytes aside at once.
    explicit StoredBytes(std::string_view bytes);

    void append(std::string_view bytes) { appended_ += bytes; }

    /// For when no more is appended. The bytes stay in memory while the process holds less than
    /// `memory_limit` of such bytes, and else go to the file. Throws an Error where that cannot be written.
    void set_aside();

    bool empty() const { return piece_ == nullptr && appended_.empty(); }

    /// Safe from several threads.
    std::string read() const;

    static constexpr std::size_t memory_limit = std::size_t{256} << 20;

private:
    friend class RarelyReadBytes;
    class Piece;

    std::shared_ptr<const Piece> piece_;
    std::string appended_;
};

/// For what most reports never read. These bytes go to the file much sooner, if that can be written.
class RarelyReadBytes {
public:
    RarelyReadBytes() = default;
    explicit RarelyReadBytes(std::string_view bytes);

    std::string read() const;

private:
    std::shared_ptr<const StoredBytes::Piece> piece_;
};

}  // namespace mpiprof
