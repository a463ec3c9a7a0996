! Marks the parts of a program that mpiprof is to measure. regions.h tells what each call does.
!
!     use mpiprof_regions
!     call mpiprof_region_begin("solve")
!     call solve()
!     call mpiprof_region_end("solve")
!
! Compile this file with the program, in front of those that use it: a compiled module fits only one
! compiler. Without mpiprof the calls do nothing.
module mpiprof_regions
    use, intrinsic :: iso_c_binding, only: c_char, c_int, c_size_t
    implicit none
    private
    public :: mpiprof_region_begin, mpiprof_region_end, mpiprof_pause, mpiprof_resume

    integer(c_int), parameter :: mark_begin = int(z'6d700001', c_int), mark_end = int(z'6d700002', c_int)
    integer(c_int), parameter :: mark_pause = int(z'6d700003', c_int), mark_resume = int(z'6d700004', c_int)

    interface
        subroutine send_mark(mark, name, length) bind(c, name="confstr")
            import :: c_char, c_int, c_size_t
            integer(c_int), value :: mark
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: length
        end subroutine
    end interface

contains

    subroutine mpiprof_region_begin(name)
        character(len=*), intent(in) :: name
        call send_mark(mark_begin, name, len_trim(name, c_size_t))
    end subroutine

    subroutine mpiprof_region_end(name)
        character(len=*), intent(in) :: name
        call send_mark(mark_end, name, len_trim(name, c_size_t))
    end subroutine

    subroutine mpiprof_pause()
        call send_mark(mark_pause, " ", 0_c_size_t)
    end subroutine

    subroutine mpiprof_resume()
        call send_mark(mark_resume, " ", 0_c_size_t)
    end subroutine

end module
