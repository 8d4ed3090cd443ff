"""Reading and rewriting the definitions of nets and operators, without running them on data."""
