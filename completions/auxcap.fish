# fish completion for auxcap. The program supplies the candidates.

function __auxcap_complete
    set -l program (string replace -r '^~' $HOME -- (commandline -opc)[1])
    set -l answer (command $program complete (commandline -pc | string collect) 2>/dev/null)
    or return
    set -l head (string split -m 1 \t -- $answer[1])
    set -e answer[1]

    string join \n -- $answer
    switch $head[1]
        case command
            complete -C "$head[2]"
        case files
            __fish_complete_path (commandline -ct)
        case partial
            # fish puts a space after a lone candidate, so one that ends the terms keeps it company.
            if test (count $answer) = 1; and string match -qr '^[^\t]*/[^\t]*[^=/\t]\t' -- $answer
                string replace -r '\t.*' '/\tend the terms' -- $answer
            end
    end
end

complete -c auxcap -f -k -a '(__auxcap_complete)'
