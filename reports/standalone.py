def standalone_script(finding):
    return ""
