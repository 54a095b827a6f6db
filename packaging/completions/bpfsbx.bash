# Bash completion. Commands and options come from the program's own help.
# shellcheck shell=bash

_bpfsbx_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_bpfsbx_offer_files() {
    compopt -o filenames 2>/dev/null
    _bpfsbx_offer "$1"
}

_bpfsbx_sandboxes() {
    "$program" ps 2>/dev/null | awk '/^[^ ]/ && NR > 1 {print $1}'
}

_bpfsbx_snapshots() {
    "$program" snapshots 2>/dev/null | awk '/^[^ ]/ && NR > 1 {print $1}'
}

# Prints "OPTION VALUE" for each option; a switch has no VALUE.
_bpfsbx_options() {
    "$program" "$1" --help 2>/dev/null | sed -nE '
        s/^ +(-[a-z]), (--[a-z-]+)( [A-Z][^ ]*)?.*/\1\3\n\2\3/p
        s/^ +(--[a-z-]+)( [A-Z][^ ]*)?.*/\1\2/p'
}

_bpfsbx_value() { # OPTION VALUE
    case "$1 $2" in
    --profile*) _bpfsbx_offer -W "$("$program" help profiles)" ;;
    --engine*) _bpfsbx_offer -W 'auto bpf landlock' ;;
    --home*) _bpfsbx_offer -W 'fresh kept real' ;;
    --user*) _bpfsbx_offer -u ;;
    --env*) _bpfsbx_offer -e ;;
    --sandbox* | '--in '*) _bpfsbx_offer -W "$(_bpfsbx_sandboxes)" ;;
    *PROGRAM) _bpfsbx_offer_files -c ;;
    *DIR) _bpfsbx_offer_files -d ;;
    *FILE | *PATH) _bpfsbx_offer_files -f ;;
    esac
}

_bpfsbx_operand() { # COMMAND INDEX
    case "$1 $(($2 == COMP_CWORD))" in
    exec*)
        if declare -F _command_offset >/dev/null; then
            _command_offset "$2"
        elif (($2 == COMP_CWORD)); then
            _bpfsbx_offer -c
        else
            _bpfsbx_offer_files -f
        fi
        ;;
    'why 1') _bpfsbx_offer -W 'read write exec connect request fetch push' ;;
    'answer 0') ((COMP_CWORD != $2 + 2)) || _bpfsbx_offer -W 'allow deny' ;;
    'answer 1' | 'kill 1' | 'reload 1') _bpfsbx_offer -W "$(_bpfsbx_sandboxes)" ;;
    diff* | undo*)
        if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]]; then
            _bpfsbx_offer_files -f
        else
            _bpfsbx_offer -W "$(_bpfsbx_snapshots)"
        fi
        ;;
    why* | learn* | log*) _bpfsbx_offer_files -f ;;
    esac
}

_bpfsbx() {
    local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]} cur=${COMP_WORDS[COMP_CWORD]}
    local option value index=2
    local -A values=()
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _bpfsbx_offer -W "$("$program" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p') --help --version"
        return
    fi
    while read -r option value; do
        values[$option]=$value
    done < <(_bpfsbx_options "$command")

    while ((index < COMP_CWORD)) && [[ ${COMP_WORDS[index]} == -?* ]]; do
        option=${COMP_WORDS[index++]}
        [[ $option != -- ]] || break
        [[ -n ${values[$option]:-} ]] || continue
        # Bash splits a word at each = and :, so one value can be several words.
        while ((index <= COMP_CWORD)) &&
            [[ ${COMP_WORDS[index]} == [=:]* || ${COMP_WORDS[index + 1]:-} == [=:]* ]]; do
            ((index++))
        done
        if ((index++ >= COMP_CWORD)); then
            cur=${cur#=}
            _bpfsbx_value "$option" "${values[$option]}"
            return
        fi
    done
    if [[ $cur == -* && $option != -- && ($index == "$COMP_CWORD" || $command =~ ^(answer|reload)$) ]]; then
        _bpfsbx_offer -W "${!values[*]}"
    else
        _bpfsbx_operand "$command" "$index"
    fi
}

complete -F _bpfsbx bpfsbx
