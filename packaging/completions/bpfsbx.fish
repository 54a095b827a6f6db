# Fish completion. Commands and options come from the program's own help.

function __bpfsbx_sandboxes
    bpfsbx ps 2>/dev/null | awk '/^[^ ]/ && NR > 1 {print $1}'
end

function __bpfsbx_snapshots
    bpfsbx snapshots 2>/dev/null | awk '/^[^ ]/ && NR > 1 {print $1}'
end

function __bpfsbx_takes_paths
    set -l words (commandline -opc)
    contains -- "$words[2]" diff undo; and contains -- -- $words
end

function __bpfsbx_using
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv; and not contains -- -- $words
end

function __bpfsbx_inner_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

function __bpfsbx_add_options --argument-names name
    for line in (bpfsbx $name --help)
        string match -qr '^ +(-(?<short>[a-z]), )?--(?<long>[a-z-]+)( (?<value>[A-Z]\S*))? +(?<text>.*)' -- $line
        or continue
        set -l more
        test -z "$short"; or set more -s $short
        switch "$long $value"
            case 'profile *'
                set -a more -xa '(bpfsbx help profiles)'
            case 'engine *'
                set -a more -xa 'auto bpf landlock'
            case 'home *'
                set -a more -xa 'fresh kept real'
            case 'user *'
                set -a more -xa '(__fish_complete_users)'
            case 'env *'
                set -a more -xa '(set -nx)'
            case 'sandbox *' 'in *'
                set -a more -xa '(__bpfsbx_sandboxes)'
            case '* DIR'
                set -a more -xa '(__fish_complete_directories)'
            case '* FILE' '* PATH' '* PROGRAM'
                set -a more -rF
            case '*'
                test -z "$value"; or set -a more -x
        end
        complete -c bpfsbx -n "__bpfsbx_using $name" -l $long -d $text $more
    end
end

complete -c bpfsbx -f
for line in (bpfsbx --help)
    set -l parts (string match -r '^  ([a-z]+)  +(.*)' -- $line); or continue
    complete -c bpfsbx -n '__bpfsbx_using "" help' -a $parts[2] -d $parts[3]
    __bpfsbx_add_options $parts[2]
end
complete -c bpfsbx -n '__bpfsbx_using why learn log' -F
complete -c bpfsbx -n '__bpfsbx_using why' -n 'not __fish_seen_subcommand_from read write exec connect request fetch push' -a 'read write exec connect request fetch push'
complete -c bpfsbx -n '__bpfsbx_using answer' -n 'test (count (commandline -opc)) = 2' -a '(__bpfsbx_sandboxes)'
complete -c bpfsbx -n '__bpfsbx_using answer' -n 'test (count (commandline -opc)) = 4' -a 'allow deny'
complete -c bpfsbx -n '__bpfsbx_using kill reload' -a '(__bpfsbx_sandboxes)'
complete -c bpfsbx -n '__bpfsbx_using diff undo' -a '(__bpfsbx_snapshots)'
complete -c bpfsbx -n __bpfsbx_takes_paths -F
complete -c bpfsbx -n 'contains -- -- (commandline -opc); and not __bpfsbx_takes_paths' -a '(__bpfsbx_inner_command)'
