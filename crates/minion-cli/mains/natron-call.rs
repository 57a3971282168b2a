fn main() -> std::process::ExitCode {
    natron_minion_cli::main(natron_minion_cli::Program::Call)
}
