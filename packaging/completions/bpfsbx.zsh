#compdef bpfsbx
# Zsh completion. Commands and options come from the program's own help.

local program=${~words[1]} line action
local -a specs match mbegin mend
local MATCH MBEGIN MEND

_bpfsbx_sandboxes() {
    compadd -- ${(f)"$($program ps 2>/dev/null | awk '/^[^ ]/ && NR > 1 {print $1}')"}
}

_bpfsbx_snapshot_or_path() {
    if (( ${words[(i)--]} < CURRENT )); then
        _files
    else
        compadd -- ${(f)"$($program snapshots 2>/dev/null | awk '/^[^ ]/ && NR > 1 {print $1}')"}
    fi
}

if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    specs=(${(f)"$($program --help | sed -nE 's/^  ([a-z]+)  +/\1:/p')"})
    _describe command specs
    return
fi

for line in ${(f)"$($program $words[2] --help 2>/dev/null)"}; do
    [[ $line =~ '^ +((-[a-z]), )?(--[a-z-]+)( ([A-Z][^ ]*))? +(.*)' ]] || continue
    case "$match[3] $match[5]" in
    --profile*) action="($($program help profiles | xargs))" ;;
    --engine*) action='(auto bpf landlock)' ;;
    --home*) action='(fresh kept real)' ;;
    --user*) action=_users ;;
    --env*) action='_parameters -g "*export*"' ;;
    --sandbox* | '--in '*) action=_bpfsbx_sandboxes ;;
    *DIR) action='_files -/' ;;
    *FILE | *PATH | *PROGRAM) action=_files ;;
    *) action=' ' ;;
    esac
    line="[${${match[6]//\[/\\[}//\]/\\]}]${match[5]:+:$match[5]:$action}"
    specs+=("*$match[3]${match[5]:+=}$line" ${match[2]:+"*$match[2]$line"})
done

case $words[2] in
exec) specs+=('(-)*::command:_normal') ;;
why) specs+=(':operation:(read write exec connect request fetch push)' ':path:_files') ;;
answer) specs+=(':sandbox:_bpfsbx_sandboxes' ':id: ' ':answer:(allow deny)') ;;
kill | reload) specs+=(':sandbox:_bpfsbx_sandboxes') ;;
diff | undo) specs+=('*:snapshot or path:_bpfsbx_snapshot_or_path') ;;
learn | log) specs+=('*:log:_files') ;;
esac
shift words
(( CURRENT-- ))
_arguments -S $specs
