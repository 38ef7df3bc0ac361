fn main() -> std::process::ExitCode {
    podprep::exit_on_panic("kubectl-podprep");
    podprep::kubectl_podprep()
}
