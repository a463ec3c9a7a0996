// A profiler's own file, known by its content and unpacked where it is compressed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "resolver/bytes/mapped_file.hpp"
#include "resolver/import/recording.hpp"

namespace mpiprof {

/// Null for bytes that start no profile.
const FileFormat* format_of(Bytes start);

/// The format of a file of this name in a rank's folder. Null if no tool writes such a file.
const FileFormat* format_by_name(std::string_view name);

/// What a file that is no profile is instead, as in "it is empty".
std::string describe_foreign(Bytes start);

class ProfileFile {
public:
    enum class Extent { whole, start };

    /// Throws an Error where the file cannot be opened, or unpacks beyond the limit.
    explicit ProfileFile(const std::string& path, Extent extent = Extent::whole);

    Bytes bytes() const { return packed_ ? Bytes{unpacked_} : file_.bytes(); }
    const FileFormat* format() const { return format_of(bytes()); }

    /// Adds the file to `recording`. `source` holds what a run directory knows of it.
    /// Throws MalformedInput for a foreign file, and at damage, after saving all that came before.
    void read(ProfileSource source, Recording& recording) const;

private:
    std::string path_;
    MappedFile file_;
    std::vector<std::byte> unpacked_;
    bool packed_ = false;
    bool unpacked_whole_ = true;
};

/// How much of a rank's files could be read.
struct ReadOutcome {
    std::size_t whole = 0;
    std::size_t damaged = 0;          ///< something was saved of each; the recording has the warning
    std::vector<Problem> unreadable;  ///< nothing was
};

/// Reads a file into `recording`, and notes in `outcome` how that went. `name` is for messages.
void read_profile_file(const std::string& path, const std::string& name, const ProfileSource& source,
                       Recording& recording, ReadOutcome& outcome);

}  // namespace mpiprof
