fn main() -> std::process::ExitCode {
    natron_cli::main(natron_cli::Program::Ssh)
}
