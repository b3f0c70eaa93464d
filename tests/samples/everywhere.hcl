job "everywhere" {
  type = "system"

  task "agent" {
    driver = "exec"
    service {}
  }
}
