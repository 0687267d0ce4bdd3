//! The `copal` command.

fn main() -> std::process::ExitCode {
    copal::cli::main()
}
