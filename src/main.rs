fn main() -> std::process::ExitCode {
    // Windows' shells leave a pattern such as *.log to the program. Elsewhere this passes the arguments on as they are.
    qrtz_digest::run(wild::args_os())
}
