/// A log with many statement classes takes millions of small allocations, which the C library serves more slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Windows' shells leave a pattern such as *.log to the program. Elsewhere this passes the arguments on as they are.
    qrtz_digest::run(wild::args_os())
}
