fn main() -> std::process::ExitCode {
    qrtz_digest::run(std::env::args_os())
}
