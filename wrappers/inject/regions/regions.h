/* Marks the parts of a program that mpiprof is to measure. For C89 and C++98 onwards.
 *
 *     mpiprof_region_begin("solve");       mpiprof --tool=stat counts each region by itself
 *     solve();
 *     mpiprof_region_end("solve");
 *
 * There is nothing to link, and without mpiprof the calls do nothing. -DMPIPROF_DISABLE removes them.
 * regions.f90 has the same for Fortran. */
#ifndef MPIPROF_REGIONS_H
#define MPIPROF_REGIONS_H

#include <errno.h>
#include <string.h>

enum mpiprof_mark {
    MPIPROF_MARK_BEGIN = 0x6d700001,
    MPIPROF_MARK_END = 0x6d700002,
    MPIPROF_MARK_PAUSE = 0x6d700003,
    MPIPROF_MARK_RESUME = 0x6d700004
};

#ifdef __GNUC__
#define MPIPROF_INLINE static __inline__ __attribute__((unused))
#else
#define MPIPROF_INLINE static
#endif

#if defined(__GNUC__) && defined(__linux__) && !defined(MPIPROF_DISABLE)
/* A mark is a call of libc's confstr with a number that libc rejects at once, and that mpiprof intercepts.
 * A weak symbol would not do: the linker makes it 0 for good in a program that is not position-independent.
 */
extern size_t mpiprof_confstr(int mark, const char* name, size_t length) __asm__("confstr");

MPIPROF_INLINE void mpiprof_send_mark(enum mpiprof_mark mark, const char* name) {
    const int program_errno = errno;
    mpiprof_confstr(mark, name, strlen(name));
    errno = program_errno;
}
#else
MPIPROF_INLINE void mpiprof_send_mark(enum mpiprof_mark mark, const char* name) {
    (void)mark;
    (void)name;
}
#endif

/* A region counts what the calling thread does between the two. Regions may nest, and recurse. */
MPIPROF_INLINE void mpiprof_region_begin(const char* name) {
    mpiprof_send_mark(MPIPROF_MARK_BEGIN, name);
}

MPIPROF_INLINE void mpiprof_region_end(const char* name) {
    mpiprof_send_mark(MPIPROF_MARK_END, name);
}

/* As MPI_Pcontrol(0) and MPI_Pcontrol(1): they switch the whole rank's measuring, and return when it has. */
MPIPROF_INLINE void mpiprof_pause(void) {
    mpiprof_send_mark(MPIPROF_MARK_PAUSE, "");
}

MPIPROF_INLINE void mpiprof_resume(void) {
    mpiprof_send_mark(MPIPROF_MARK_RESUME, "");
}

#undef MPIPROF_INLINE

#ifdef __cplusplus
namespace mpiprof {

/* A region that ends with its scope. The name must live as long. */
class ScopedRegion {
public:
    explicit ScopedRegion(const char* name) : name_(name) { mpiprof_region_begin(name_); }
    ~ScopedRegion() { mpiprof_region_end(name_); }

private:
    ScopedRegion(const ScopedRegion&);
    ScopedRegion& operator=(const ScopedRegion&);

    const char* name_;
};

} /* namespace mpiprof */
#endif

#endif
